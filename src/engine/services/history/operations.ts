import { Doc } from '../../base/bson/document.js';
import { integer } from '../../base/bson/value.js';
import type { Namespace } from '../../base/namespace.js';
import { type Origin, operationOf } from '../../base/origin.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { Operation } from '../../base/time/operation.js';
import type { ReadCore } from '../../cluster/core.js';
import {
  ALL_OPERATIONS,
  bodyOf,
  DOCUMENT_OPERATIONS,
  OPERATION_BITS,
  type StoredEvent,
} from '../../storage/history/events/event.js';
import type { Selection } from '../../storage/history/events/selection.js';
import { endOf } from '../../storage/history/token.js';
import { scanHistory } from '../streams/scan.js';
import type { Scope } from '../streams/scope.js';

export interface OperationsRequest {
  readonly scope: Scope;
  /** Without it, the oldest time that history has. */
  readonly after: ClusterTime | undefined;
  /** This node must have applied it. */
  readonly through: ClusterTime;
  maySee(origin: Origin): boolean;
}

const SUMMARIES_PER_PAUSE = 256;

/** What one operation did within one page of history. */
class Summary {
  readonly #namespaces = new Set<Namespace>();
  readonly #schemaChanges = new Set<string>();
  readonly #counts = { inserted: 0, updated: 0, deleted: 0 };

  constructor(
    private readonly first: StoredEvent,
    private readonly origin: Origin | undefined,
  ) {}

  add(event: StoredEvent): void {
    const { namespace, operation } = event;
    this.#namespaces.add(namespace);
    if (operation === OPERATION_BITS.insert) this.#counts.inserted++;
    else if (operation === OPERATION_BITS.delete) this.#counts.deleted++;
    else if (operation & DOCUMENT_OPERATIONS) this.#counts.updated++;
    else this.#schemaChanges.add(bodyOf(event).get('operationType') as string);
  }

  toDocument(): Doc {
    const body = bodyOf(this.first);
    const { inserted, updated, deleted } = this.#counts;
    // Encoded now, so that it keeps no block of history alive.
    return Doc.from({
      origin: this.origin,
      clusterTime: body.get('clusterTime'),
      wallTime: body.get('wallTime'),
      namespaces: [...this.#namespaces].map((namespace) => namespace.replace(/^([^.]*)\.$/, '$1')),
      inserted: integer(inserted),
      updated: integer(updated),
      deleted: integer(deleted),
      schemaChanges: [...this.#schemaChanges],
    }).detach();
  }
}

/**
 * What each operation did to a scope, in the order of their first commits. One that spans pages of history comes once
 * for each, so the node holds nothing between two. A commit whose origin is hidden or missing counts as an operation.
 */
export async function* summarizeOperations(
  core: ReadCore,
  { scope, after, through, maySee }: OperationsRequest,
  operation: Pick<Operation, 'pause'>,
): AsyncGenerator<Doc[]> {
  const selection: Selection = {
    namespace: scope.namespace,
    partition: undefined,
    wantsImages: false,
    operationsOf: (namespace) => (scope.contains(namespace) ? ALL_OPERATIONS : 0),
  };
  const bounds = { after: endOf(after ?? core.replica.history.oldestTime - 1), through: endOf(through) };
  for await (const { events } of scanHistory(core, selection, bounds, operation)) {
    const summaries = new Map<string | ClusterTime, Summary>();
    let current: { readonly time: ClusterTime; readonly summary: Summary } | undefined;
    for (const event of events) {
      if (current?.time !== event.time) {
        const origin = event.origin && maySee(event.origin) ? event.origin : undefined;
        const name = origin ? operationOf(origin) : event.time;
        current = { time: event.time, summary: summaries.get(name) ?? new Summary(event, origin) };
        summaries.set(name, current.summary);
      }
      current.summary.add(event);
    }
    const documents: Doc[] = [];
    for (const summary of summaries.values()) {
      if (documents.push(summary.toDocument()) % SUMMARIES_PER_PAUSE === 0) await operation.pause();
    }
    if (documents.length > 0) yield documents;
  }
}
