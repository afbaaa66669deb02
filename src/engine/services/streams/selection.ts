import { documentHashOf, type Partition } from '../../base/keys/partition.js';
import type { Namespace } from '../../base/namespace.js';
import { DOCUMENT_OPERATIONS, OPERATION_BITS, type Operations } from '../../storage/history/event.js';
import type { Selection } from '../../storage/history/selection.js';
import { type Equality, Sieve } from '../../storage/history/sieve.js';
import { liveEqualityOf } from './live/equality.js';
import type { LiveQuery } from './live/live-query.js';
import type { StreamOptions } from './options.js';
import type { StreamPipeline } from './pipeline.js';
import type { Scope } from './scope.js';

const { rename, create, createIndexes, dropIndexes, modify, dropView } = OPERATION_BITS;
const EXPANDED_ONLY = create | createIndexes | dropIndexes | modify | dropView | OPERATION_BITS.shardCollection;

/** A cluster-wide stream meets ever more namespaces as collections come and go. */
const NAMESPACES_REMEMBERED_MAX = 50_000;

/** Joins a stream's scope, options and filter into what history is asked for. */
export class StreamSelection implements Selection {
  readonly namespace: Namespace | undefined;
  readonly wantsImages: boolean;
  readonly equality: Equality | undefined;
  readonly keyHashes: readonly number[] | undefined;
  readonly #operations = new Map<Namespace, Operations>();

  constructor(
    private readonly scope: Scope,
    private readonly options: StreamOptions,
    private readonly pipeline: StreamPipeline,
    readonly partition: Partition | undefined,
    live: LiveQuery | undefined,
  ) {
    this.namespace = scope.namespace;
    this.wantsImages =
      live !== undefined ||
      options.fullDocumentBeforeChange !== 'off' ||
      /whenAvailable|required/.test(options.fullDocument);
    this.keyHashes = pipeline.documentKeys?.map(documentHashOf);
    if (!live) this.equality = equalityOf(options, pipeline);
    else if (live.comparesBytesIn(scope)) this.equality = liveEqualityOf(live.filter);
  }

  operationsOf(namespace: Namespace): Operations {
    let operations = this.#operations.get(namespace);
    if (operations === undefined) {
      if (this.#operations.size >= NAMESPACES_REMEMBERED_MAX) this.#operations.clear();
      operations = this.scope.contains(namespace) ? this.#wanted(namespace) : 0;
      this.#operations.set(namespace, operations);
    }
    return operations;
  }

  /** An event that ends the stream does so even if it is filtered out, and a rename's `ns` may be another. */
  #wanted(namespace: Namespace): Operations {
    const hidden = this.options.isExpanded ? 0 : EXPANDED_ONLY;
    return (this.pipeline.operationsPassing(namespace) & ~hidden) | this.scope.endedBy | rename;
  }
}

function equalityOf(
  { fullDocument, fullDocumentBeforeChange }: StreamOptions,
  { requiredValues }: StreamPipeline,
): Equality | undefined {
  // An event that lacks a required image is an error, whatever a filter on its fields would say.
  if (!requiredValues || fullDocument === 'required' || fullDocumentBeforeChange === 'required') return undefined;
  const { path, keys } = requiredValues;
  const isCompletedLater = fullDocument !== 'default' && path.startsWith('fullDocument');
  return { sieve: new Sieve(path, DOCUMENT_OPERATIONS & ~(isCompletedLater ? OPERATION_BITS.update : 0)), keys };
}
