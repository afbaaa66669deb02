import type { Doc } from '../../base/bson/document.js';
import { PathWalker } from '../../base/bson/path-walker.js';
import { documentHashOf, type Partition } from '../../base/keys/partition.js';
import { MEMORY } from '../../base/memory.js';
import type { Namespace } from '../../base/namespace.js';
import type { Environment } from '../../query/environment.js';
import { parseFilter } from '../../query/match/parse.js';
import { DOCUMENT_OPERATIONS, OPERATION_BITS, type Operations } from '../../storage/history/events/event.js';
import { FieldKeys, type KeyFilter } from '../../storage/history/events/event-keys.js';
import type { Selection, StoredFilter } from '../../storage/history/events/selection.js';
import { type KeysOfField, keyFilterOf } from './filters/key-filters.js';
import type { LiveQuery } from './filters/live-query.js';
import { storedFilterOf } from './filters/stored-filter.js';
import { liveKeyFilterOf } from './filters/version-keys.js';
import type { StreamOptions } from './options.js';
import type { StreamPipeline } from './pipeline.js';
import type { Scope } from './scope.js';

const { rename, create, createIndexes, dropIndexes, modify, dropView } = OPERATION_BITS;
const EXPANDED_ONLY = create | createIndexes | dropIndexes | modify | dropView | OPERATION_BITS.shardCollection;

/** A cluster-wide stream meets ever more namespaces as collections come and go. */
const NAMESPACES_REMEMBERED_MAX = 50_000;
const NAMESPACE_BYTES = 64;

/** Joins a stream's scope, options and filter into what history is asked for. */
export class StreamSelection implements Selection {
  readonly namespace: Namespace | undefined;
  readonly wantsImages: boolean;
  readonly keyHashes: readonly number[] | undefined;
  readonly keyFilter: KeyFilter | undefined;
  readonly mayPass: StoredFilter | undefined;
  readonly #passing = new Map<Namespace, Operations>();
  #lastNamespace: Namespace | undefined;
  #lastOperations: Operations = 0;

  constructor(
    private readonly scope: Scope,
    private readonly options: StreamOptions,
    private readonly pipeline: StreamPipeline,
    readonly partition: Partition | undefined,
    live: LiveQuery | undefined,
    environment: Environment,
  ) {
    this.namespace = scope.namespace;
    this.wantsImages =
      live !== undefined ||
      options.fullDocumentBeforeChange !== 'off' ||
      /whenAvailable|required/.test(options.fullDocument);
    this.keyHashes = pipeline.documentKeys?.map(documentHashOf);
    if (!live && !pipeline.isPassThrough) this.mayPass = storedFilterOf(pipeline.leadingFilter, options, environment);
    if (live) this.keyFilter = live.comparesBytesIn(scope) ? liveKeyFilterOf(live.filter) : undefined;
    else if (pipeline.comparesBytes) this.keyFilter = streamKeyFilterOf(pipeline.leadingFilter, scope, options);
  }

  operationsOf(namespace: Namespace): Operations {
    if (namespace !== this.#lastNamespace) {
      this.#lastOperations = this.scope.contains(namespace) ? this.#wanted(namespace) : 0;
      this.#lastNamespace = namespace;
    }
    return this.#lastOperations;
  }

  /** What it has learnt of namespaces takes about this much. */
  get heldBytes(): number {
    return NAMESPACE_BYTES * this.#passing.size;
  }

  /** An event that ends the stream does so even if it is filtered out, and a rename's `ns` may be another. */
  #wanted(namespace: Namespace): Operations {
    const hidden = this.options.isExpanded ? 0 : EXPANDED_ONLY;
    return (this.#operationsPassing(namespace) & ~hidden) | this.scope.endedBy | rename;
  }

  #operationsPassing(namespace: Namespace): Operations {
    if (this.pipeline.passesAllLabels) return ~0;
    let operations = this.#passing.get(namespace);
    if (operations === undefined) {
      if (this.#passing.size >= NAMESPACES_REMEMBERED_MAX || MEMORY.queries.isFull) this.#passing.clear();
      operations = this.pipeline.operationsPassing(namespace);
      this.#passing.set(namespace, operations);
    }
    return operations;
  }
}

function streamKeyFilterOf(filter: Doc, scope: Scope, options: StreamOptions): KeyFilter | undefined {
  const { fullDocument, fullDocumentBeforeChange } = options;
  // An event that lacks a required image is an error, whatever a filter on its fields would say.
  if (filter.isEmpty || fullDocument === 'required' || fullDocumentBeforeChange === 'required') return undefined;
  const among =
    (fields: RegExp): KeysOfField =>
    (path, takesArrays) => {
      if (!fields.test(path.join('.'))) return undefined;
      const isAddedLater = fullDocument !== 'default' && path[0] === 'fullDocument';
      const operations = DOCUMENT_OPERATIONS & ~(isAddedLater ? OPERATION_BITS.update : 0);
      return new FieldKeys(new PathWalker(path), takesArrays, operations);
    };
  const condition = parseFilter(filter);
  const keyFilter = keyFilterOf(condition, [
    among(/^(fullDocument|documentKey|updateDescription\.updatedFields)\./),
    among(scope.namespace ? /^operationType$/ : /^ns\.coll$/),
    among(/^(ns\.db|operationType)$/),
  ]);
  // The operation alone is tested without keys, and more cheaply.
  return keyFilter?.every(({ source }) => source.name.endsWith(' operationType')) ? undefined : keyFilter;
}
