import { isSameCollation } from '../../base/bson/collation.js';
import { compareValues } from '../../base/bson/compare.js';
import { Doc } from '../../base/bson/document.js';
import { Double, type Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import { SORT_MEMORY_BYTES_MAX, VIEW_DEPTH_MAX } from '../../base/limits.js';
import { collectionOf, databaseOf, type Namespace, toNamespace } from '../../base/namespace.js';
import type { Operation } from '../../base/time/operation.js';
import type { LocalCore } from '../../cluster/core.js';
import type { Environment } from '../../query/environment.js';
import { sizeOf } from '../../query/expression/bounds.js';
import { searchIn, withMetadataOf } from '../../query/match/search.js';
import { mapping, OneBatch, type Workspace } from '../../query/pipeline/batches.js';
import { type Demand, demandOf } from '../../query/pipeline/demand.js';
import { distinctValues } from '../../query/pipeline/distinct.js';
import { sliceBatches, sortBatches } from '../../query/pipeline/order.js';
import { type Batches, runPipeline } from '../../query/pipeline/run.js';
import { compileFindProjection } from '../../query/projection/compile.js';
import { naturalDirection } from '../../query/sort.js';
import { uuidValue } from '../../storage/history/events/encoder.js';
import { openScratch } from '../../storage/store/sqlite/scratch.js';
import { readConfigView } from './config-views.js';
import { type EvaluationOptions, environmentFor } from './environment.js';
import { JoinTables, lookupIn } from './join-table.js';
import type { Reader } from './reader.js';
import { type Query, Selector } from './select.js';

export interface FindRequest extends Query, EvaluationOptions {
  /** The read fails unless the collection has this UUID, so a rename cannot make it read another. */
  readonly collectionUuid?: Value | undefined;
  readonly projection?: Doc | undefined;
  readonly skip?: number | undefined;
  readonly limit?: number | undefined;
  readonly allowsDisk?: boolean | undefined;
}

export interface AggregateRequest extends EvaluationOptions {
  readonly pipeline: readonly Value[];
  readonly allowsDisk?: boolean | undefined;
  readonly hint?: Value | undefined;
}

/** The first stage of a pipeline over documents that no collection holds. */
export const documentsStage = (documents: readonly Doc[]): Doc =>
  Doc.from({ $documents: Doc.from({ $literal: documents }) });

/** Fills a cursor's first batch in one scan. */
const UNLIMITED_ROWS_FIRST = 128;

interface Read extends Query {
  readonly isRepeated?: boolean | undefined;
  readonly demand?: Demand | undefined;
}

/** The reads of one command, on one reader. */
export class Queries {
  /** For `explain`: its first read of a collection, and the stages that the documents go on to. */
  search: { readonly selector: Selector; readonly query: Query } | undefined;
  stagesAfterSearch: readonly Doc[] = [];
  #allowsDisk = true;
  #environment: Environment | undefined;
  #joinTables: JoinTables | undefined;

  constructor(
    private readonly core: LocalCore,
    private readonly reader: Reader,
    private readonly operation: Operation,
  ) {}

  /** What its plan and its variables hold, even in a cursor that has not begun to read. */
  get heldBytes(): number {
    const values = [...(this.#environment?.variables.values() ?? [])];
    return values.reduce<number>((bytes, value) => bytes + sizeOf(value), this.search?.selector.planBytes ?? 0);
  }

  find(namespace: Namespace, request: FindRequest & Pick<Read, 'demand'>): Batches {
    const { filter, projection = Doc.EMPTY, skip = 0, limit, collectionUuid } = request;
    const collection = this.reader.collection(namespace);
    if (collectionUuid !== undefined && compareValues(collectionUuid, uuidValue(collection?.uuid)) !== 0) {
      throw new CommandError('CollectionUUIDMismatch', `${namespace} is not the collection that has this UUID`);
    }
    this.#allowsDisk = request.allowsDisk ?? true;
    const plain = environmentFor(this.core, collection, request);
    const environment = withMetadataOf(plain, filter, projection, request.sort);
    const project =
      (!projection.isEmpty || environment.metadata) && compileFindProjection(projection, filter, environment);
    this.#environment = environment;
    let batches = this.#read(namespace, request, limit && skip + limit, environment, 0);
    if (collection?.view) batches = this.#releasingJoins(batches);
    if (skip || (limit && !(batches instanceof OneBatch))) batches = sliceBatches(batches, skip, limit || undefined);
    return project ? mapping(project, this.operation)(batches) : batches;
  }

  /** A namespace without a collection name is `aggregate: 1`. */
  aggregate(namespace: Namespace, request: AggregateRequest): Batches {
    const environment = environmentFor(this.core, this.reader.collection(namespace), request);
    this.#allowsDisk = request.allowsDisk ?? true;
    this.#environment = environment;
    return this.#releasingJoins(this.#run(namespace, request.pipeline, request, environment, 0));
  }

  async count(namespace: Namespace, request: FindRequest): Promise<number> {
    const collection = this.reader.collection(namespace);
    if (collection && !collection.view && request.filter.isEmpty && request.hint === undefined) {
      const { documents } = this.core.state.ranges.totals(collection.space);
      return Math.min(Math.max(0, documents - (request.skip ?? 0)), request.limit || documents);
    }
    let count = 0;
    for await (const batch of this.find(namespace, { ...request, demand: 'count' })) count += batch.length;
    return count;
  }

  /** In ascending order. */
  async distinct(namespace: Namespace, path: string, request: FindRequest): Promise<Value[]> {
    const { collation } = environmentFor(this.core, this.reader.collection(namespace), request);
    if (path === '') throw new CommandError(40352, 'The key of distinct cannot be empty');
    const documents = this.find(namespace, { ...request, demand: 'contents' });
    return distinctValues(documents, path.split('.'), collation, this.#workspace);
  }

  /** The tables of its joins stay in memory, and are counted, for as long as the results are being read. */
  async *#releasingJoins(batches: Batches): Batches {
    try {
      yield* batches;
    } finally {
      this.#joinTables?.release();
    }
  }

  get #workspace(): Workspace {
    return {
      operation: this.operation,
      memoryBytesMax: SORT_MEMORY_BYTES_MAX,
      openScratch: this.#allowsDisk ? openScratch : undefined,
    };
  }

  #run(
    namespace: Namespace,
    stages: readonly Value[],
    { hint, isRepeated }: Pick<Read, 'hint' | 'isRepeated'>,
    environment: Environment,
    depth: number,
  ): Batches {
    return runPipeline(collectionOf(namespace) || undefined, stages, environment, {
      read: (name, query, inner) => {
        if (!this.search) this.stagesAfterSearch = [...query.stagesAfter, ...this.stagesAfterSearch];
        const source = toNamespace(databaseOf(namespace), name);
        const read = {
          filter: query.filter,
          sort: query.sort,
          nearness: query.nearness,
          hint: source === namespace ? hint : undefined,
          isRepeated: isRepeated || query.isRepeated,
          demand: demandOf(query.stagesAfter),
        };
        return this.#read(source, read, query.limit, inner, depth);
      },
      ...this.#workspace,
    });
  }

  /** The matching documents in order. No more than `wanted` of them will be read. */
  #read(
    namespace: Namespace,
    query: Read,
    wanted: number | undefined,
    environment: Environment,
    depth: number,
  ): Batches {
    const collection = this.reader.collection(namespace);
    if (collection?.view) {
      if (depth >= VIEW_DEPTH_MAX) {
        throw new CommandError('ViewDepthLimitExceeded', `Views nest too deeply at ${namespace}`);
      }
      if (!isSameCollation(collection.collation, environment.collation)) {
        throw new CommandError('OptionNotSupportedOnView', `Cannot override the collation of the view ${namespace}`);
      }
      const { source, pipeline } = collection.view;
      const { filter, sort, hint } = query;
      const isSearch = query.nearness !== undefined || searchIn(filter) === '$text';
      if (isSearch && pipeline.length === 0) return this.#read(source, query, wanted, environment, depth + 1);
      if (isSearch) {
        throw new CommandError(
          query.nearness ? 40603 : 'IndexNotFound',
          `A search needs an index, and ${namespace} is a view`,
        );
      }
      const isNatural = sort && naturalDirection(sort);
      const stages = [...pipeline];
      if (!filter.isEmpty) stages.push(Doc.from({ $match: filter }));
      if (sort && !isNatural) stages.push(Doc.from({ $sort: sort }));
      if (wanted) stages.push(Doc.from({ $limit: new Double(Math.min(wanted, Number.MAX_SAFE_INTEGER)) }));
      return this.#run(source, stages, { ...query, hint: isNatural ? sort : hint }, environment, depth + 1);
    }
    const computed = collection ? undefined : readConfigView(this.core.state, namespace);
    if (computed) {
      const stages = [documentsStage(computed), Doc.from({ $match: query.filter })];
      if (query.sort && !naturalDirection(query.sort)) stages.push(Doc.from({ $sort: query.sort }));
      return this.#run(`${databaseOf(namespace)}.`, stages, {}, environment, depth);
    }
    const selector = new Selector(this.reader, collection, query, environment, wanted || undefined);
    this.search ??= { selector, query };
    if (!query.sort) selector.demand = query.demand ?? 'documents';
    if (selector.point !== undefined) return selector.documents(this.operation);
    const sorted = (batches: Batches) =>
      sortBatches(batches, query.sort as Doc, environment, this.#workspace, wanted || undefined);
    const scan = () => selector.documents(this.operation, (selector.isSorted && wanted) || UNLIMITED_ROWS_FIRST);
    const ordered = () => {
      if (selector.isSorted) return scan();
      selector.demand = 'contents';
      return sorted(scan());
    };
    const rescans = query.isRepeated && query.hint === undefined && selector.plans[0]?.share === 1 && !collection?.cap;
    const lookup = rescans && lookupIn(query.filter, environment);
    if (collection && lookup) {
      this.#joinTables ??= new JoinTables(this.reader, this.operation);
      const joined = this.#joinTables.find(collection, lookup, selector.matches, environment, scan);
      return query.sort ? sorted(joined) : joined;
    }
    return selector.isSettled || !query.sort ? ordered() : after(() => selector.settle(), ordered);
  }
}

async function* after(prepare: () => Promise<void>, batches: () => Batches): Batches {
  await prepare();
  yield* batches();
}
