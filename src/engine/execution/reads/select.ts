import { Doc } from '../../base/bson/document.js';
import { formatValue } from '../../base/bson/format.js';
import { EVERYTHING, type Key } from '../../base/bson/key.js';
import type { Value } from '../../base/bson/value.js';
import { spanHolding } from '../../base/keys/spans.js';
import { areQueriesCrowded, MEMORY, noRoomForQuery, SMALL_BYTES_MAX } from '../../base/memory.js';
import { DONE } from '../../base/structures/deferred.js';
import { Reservation } from '../../base/structures/memory-pool.js';
import type { Operation } from '../../base/time/operation.js';
import type { Environment } from '../../query/environment.js';
import { compacted } from '../../query/expression/bounds.js';
import { ARRIVAL_INDEX, EVERY_ARRIVAL } from '../../query/indexes/arrival.js';
import { ID_INDEX } from '../../query/indexes/definition.js';
import { planQuery, pointKey, unsorted } from '../../query/indexes/plans/plan.js';
import {
  type AvailableIndex,
  byCost,
  type IndexAccess,
  type IndexScan,
  type Plan,
} from '../../query/indexes/plans/scan.js';
import { planSearch, type Search } from '../../query/indexes/plans/search.js';
import type { Predicate } from '../../query/match/compile.js';
import { arePreparedPoints } from '../../query/match/long-lists.js';
import { searchIn } from '../../query/match/search.js';
import { type Batches, MappedBatches, type Nearness, OneBatch } from '../../query/pipeline/batches.js';
import type { Demand } from '../../query/pipeline/demand.js';
import { naturalDirection } from '../../query/sort.js';
import type { Collection, Index } from '../../storage/state/collection.js';
import { mustWaitToRead, turnToRead } from './batch.js';
import { IdSet } from './id-set.js';
import type { Found, Matched, PlannedScan, Reader, Seen, Where } from './reader.js';
import { RowFilter } from './row-filter.js';
import { SpanQueue } from './span-queue.js';

export interface Query {
  readonly filter: Doc;
  readonly sort?: Doc | undefined;
  readonly hint?: Value | undefined;
  readonly nearness?: Nearness | undefined;
}

/** Scans begin small, for the many queries that want one document, and double up to the largest. */
const SCAN_ROWS_FIRST = 16;
const SCAN_ROWS_MAX = 1024;

/** Rival plans are asked in turn whether they read more than these many entries, and the first that does not wins. */
const TRIAL_COUNTS = [16, 128, 1024, 8192];
/** A plan that gives the order may stop early, so it yields only to a rival that is this small. */
const TRIAL_COUNT_AGAINST_SORTED_MAX = 1024;
const TRIAL_SPANS_MAX = 8;

/** What a span, and a row with its key, take in objects. */
const SPAN_BYTES = 120;
const ROW_BYTES = 160;

/**
 * Awaiting this lets all the requests that arrived together be planned before any of them reads, since a read pushes the
 * planner's code out of the processor's cache.
 */
const COHORT_PLANNED = DONE;

const NO_PLANS: readonly Plan[] = [];

/** Whether it reads every document, with no index to narrow it. */
export const isFullScan = ({ index, spans: [span] }: IndexScan): boolean =>
  index === ARRIVAL_INDEX || (!index && span?.from === EVERYTHING.from && span.to === EVERYTHING.to);

const compactedFound = ({ key, id, document, isMatch }: Found): Found => ({
  key,
  id,
  document: compacted(document),
  isMatch,
});

const bytesOf = (rows: readonly Found[]): number =>
  rows.reduce((bytes, { document }) => bytes + document.byteLength, 0);

function isOneCondition({ fields }: Doc): boolean {
  const value = fields[0]?.[1];
  return fields.length === 1 && (!(value instanceof Doc) || value.fields.length === 1);
}

/** A query that is planned against one reader. */
export class Selector {
  /** The only `_id` that can match, if the filter names one. */
  readonly point: Key | undefined;
  /** The chosen one first. There is none for a point or a missing collection. */
  plans = NO_PLANS;
  /** Whether there is no choice left to `settle`. */
  isSettled = true;
  /** Documents read so far, matching or not, and those of them that matched. */
  examinedCount = 0;
  matchedCount = 0;
  /** May be lowered before the first batch is read. */
  demand: Demand = 'documents';
  readonly #filter: RowFilter;
  readonly #hasSort: boolean;
  readonly #search: Search | undefined;

  /** @param wanted How many of the first matches in the order of the sort will be taken, if that is known. */
  constructor(
    private readonly reader: Reader,
    readonly collection: Collection | undefined,
    query: Query,
    private readonly environment: Environment,
    wanted?: number,
  ) {
    const isSearch = query.nearness !== undefined || searchIn(query.filter) !== undefined;
    const search = isSearch ? planSearch(this.#named(query), wanted, this.#readyIndexes(), environment) : undefined;
    this.#search = search;
    this.point = query.hint === undefined && !query.sort && !search ? pointKey(query.filter, environment) : undefined;
    this.#filter =
      this.point !== undefined && isOneCondition(query.filter)
        ? RowFilter.NONE
        : new RowFilter(search?.filter ?? query.filter, search?.environment ?? environment);
    this.#hasSort = query.sort !== undefined;
    if (collection && this.point === undefined) {
      this.plans = search ? search.plans : planQuery(this.#named(query), this.#readyIndexes() ?? [], environment);
      if (collection.cap) this.plans = this.plans.map((plan) => inArrivalOrder(plan, query));
      this.isSettled = this.plans.length === 1 && !this.plans[0]?.sortedUnlessIn;
    }
    // A bad filter is refused even if no document is tested. Comparisons that an index decides cannot be bad.
    const isDecided = this.plans[0]?.scans[0]?.isExact && query.filter.fields.every(([name]) => !name.startsWith('$'));
    if (!isDecided) this.#filter.compile();
  }

  /** Of a query with a `point`, it may be asked only about the document that has that key. */
  get matches(): Predicate {
    return this.#filter.matches;
  }

  /** Whether `batches` already come in the order of the sort. It may change until the plan is settled. */
  get isSorted(): boolean {
    return this.plans[0]?.sorted ?? true;
  }

  get planSummary(): string {
    const summaries = this.plans[0]?.scans.map((scan) =>
      isFullScan(scan) ? 'COLLSCAN' : `IXSCAN ${formatValue((scan.index ?? ID_INDEX).keyPattern)}`,
    );
    return summaries ? [...new Set(summaries)].join(', ') : 'EXPRESS_IXSCAN { _id: 1 }';
  }

  /** Gives a match the score or the distance that `$meta` reads, if the query asks for it. */
  annotate(document: Doc): Doc {
    return this.#search && this.environment.metadata ? this.#search.annotate(document) : document;
  }

  /** About what the spans of its plans hold. A few short lists of values can multiply into a great many. */
  get planBytes(): number {
    let bytes = 0;
    for (const { scans } of this.plans) {
      for (const { spans } of scans) {
        if (!arePreparedPoints(spans)) bytes += spans.length * (SPAN_BYTES + 2 * (spans[0]?.from.length ?? 0));
      }
    }
    return bytes;
  }

  /** Chooses among rival plans, by how many entries each would read. */
  async settle(): Promise<void> {
    if (this.isSettled) return;
    this.isSettled = true;
    if (this.plans.some(({ sortedUnlessIn }) => sortedUnlessIn)) {
      this.plans = (await Promise.all(this.plans.map((plan) => this.#checkOrder(plan)))).sort(byCost);
    }
    if (this.plans.length === 1) return;
    const countMax = this.#hasSort && this.isSorted ? TRIAL_COUNT_AGAINST_SORTED_MAX : Number.POSITIVE_INFINITY;
    for (const count of TRIAL_COUNTS.filter((each) => each <= countMax)) {
      for (const plan of this.plans) {
        if (await this.#readsMoreThan(count, plan)) continue;
        this.plans = [plan, ...this.plans.filter((other) => other !== plan)];
        return;
      }
    }
  }

  indexOf({ index }: IndexScan): Index | undefined {
    if (index === ARRIVAL_INDEX) return this.collection?.cap?.order;
    return index && this.collection?.index(index.name);
  }

  isMultikey(scan: IndexScan): boolean {
    const index = this.indexOf(scan);
    return index !== undefined && this.reader.arrayFields(index) !== 0;
  }

  /** As `batches`, with only the documents. */
  documents(operation: Operation, wanted?: number): Batches {
    const { point } = this;
    if (point !== undefined) return new OneBatch(() => this.#readPoint(point, operation));
    return new MappedBatches(this.batches(operation, wanted), ({ document }) => this.annotate(document));
  }

  /** The documents that match, each once. No batch is empty. `wanted` is how many the caller expects to take. */
  async *batches(operation: Operation, wanted?: number): AsyncGenerator<readonly Found[]> {
    const { collection, point } = this;
    if (point !== undefined) {
      for (const document of await this.#readPoint(point, operation)) yield [{ key: point, id: point, document }];
      return;
    }
    if (!collection) return;
    operation.beginSearch(this);
    await (this.isSettled ? COHORT_PLANNED : this.settle());
    const { scans, walk } = this.plans[0] as Plan;
    for (const scan of scans) if (!isFullScan(scan)) collection.countUse((scan.index ?? ID_INDEX).name);
    using plan = new Reservation(MEMORY.queries);
    plan.add(this.planBytes);
    using given = new IdSet();
    using rejected = new IdSet();
    const seen = { given, rejected };
    if (walk) return yield* walk(this.#accessTo(scans[0] as IndexScan, seen, operation));
    for (const scan of scans) yield* this.#scan(scan, seen, scans.length > 1, operation, wanted);
  }

  async #readPoint(id: Key, operation: Operation): Promise<readonly Doc[]> {
    const { collection } = this;
    if (!collection) return [];
    operation.beginSearch(this);
    collection.countUse(ID_INDEX.name);
    await COHORT_PLANNED;
    // Nothing is awaited between this check and the read, so each of many readers sees what the last has taken.
    if (mustWaitToRead(operation)) await turnToRead(operation);
    const document = (await this.reader.fetch(collection, [id]))[0];
    if (document) this.examinedCount++;
    if (!document || !this.matches(document)) return [];
    this.matchedCount++;
    return [document];
  }

  /** `undefined` if there is no collection. */
  #readyIndexes(): AvailableIndex[] | undefined {
    return this.collection?.indexes
      .filter(({ builder }) => !builder)
      .map((index) => ({ definition: index.definition, arrayFields: this.reader.arrayFields(index) }));
  }

  /** The planner knows the index on `_id` by its usual name, and a clustered collection may give it another. */
  #named<T extends Query>(query: T): T {
    const isOnId = query.hint !== undefined && query.hint === this.collection?.idIndexSpec.get('name');
    return isOnId ? { ...query, hint: ID_INDEX.name } : query;
  }

  #accessTo(scan: IndexScan, seen: Seen, operation: Operation): IndexAccess<Found> {
    return {
      read: (spans) => this.#scan({ ...scan, spans }, seen, false, operation, undefined),
      holdsMoreThan: (count, span) =>
        this.reader.holdsMoreThan(count, this.collection as Collection, this.indexOf(scan), span),
      isMultikey: () => this.isMultikey(scan),
    };
  }

  /**
   * The matches in the spans of one index.
   *
   * @param seen It is filled only if a document could come again.
   * @param overlaps Whether other scans may find the same documents.
   */
  async *#scan(
    scan: IndexScan,
    seen: Seen,
    overlaps: boolean,
    operation: Operation,
    wanted: number | undefined,
  ): AsyncGenerator<readonly Found[]> {
    const spans = new SpanQueue(scan.spans, scan.reverse);
    using held = new Reservation(MEMORY.queries);
    for (let rowsMax = wanted ?? SCAN_ROWS_FIRST; ; rowsMax *= 2) {
      held.release();
      if (mustWaitToRead(operation)) await turnToRead(operation);
      rowsMax = Math.min(rowsMax, areQueriesCrowded() ? SCAN_ROWS_FIRST : SCAN_ROWS_MAX);
      const next = spans.next(rowsMax);
      if (!next) return;
      const isMultikey = this.isMultikey(scan);
      const where = {
        filter: this.#filter,
        operation,
        limit: wanted && wanted > this.matchedCount ? wanted - this.matchedCount : undefined,
        isUnordered: this.demand !== 'documents' && !scan.reverse,
        // A cursor may outlive its snapshot, and by then the index may have gained an array.
        isExact: scan.isExact === true && !isMultikey && !this.#search,
        isCounting: this.demand === 'count',
        seen: isMultikey ? seen : undefined,
      };
      const given = where.seen || overlaps ? seen.given : undefined;
      const { rows, rest, packedBytes } = await this.#readPage(this.indexOf(scan), next, where, given);
      spans.advance(next, rest);
      // The page stays in memory for as long as later stages work on it, or a cursor's client leaves it unread.
      held.set(ROW_BYTES * rows.length + (packedBytes ?? bytesOf(rows)));
      if (held.bytes > SMALL_BYTES_MAX && MEMORY.queries.isAtCeiling) throw noRoomForQuery();
      if (rows.length > 0) yield rows;
    }
  }

  async #readPage(
    index: Index | undefined,
    scan: PlannedScan,
    where: Where,
    given: IdSet | undefined,
  ): Promise<Matched> {
    const page = await this.reader.scan(this.collection as Collection, index, scan, where);
    const { rows, rest, skippedCount = 0, packedBytes } = page;
    const isFinal = !given && (packedBytes !== undefined || rows.every(({ isMatch }) => isMatch));
    const found = isFinal ? rows : await this.#newMatches(rows, scan, given, where.operation);
    const examinedCount = rows.length + skippedCount;
    this.examinedCount += examinedCount;
    this.matchedCount += found.length;
    // The documents of a page share memory, all of which a few of them would keep alive.
    const isSparse = this.demand === 'documents' && 2 * found.length < examinedCount;
    return isSparse ? { rows: found.map(compactedFound), rest } : { rows: found, rest, packedBytes };
  }

  /** Tests the rows that the reader has not, such as a transaction's own, and leaves out those that have been given. */
  async #newMatches(rows: readonly Found[], { within }: PlannedScan, given: IdSet | undefined, operation: Operation) {
    const found: Found[] = [];
    for (const row of rows) {
      if (!row.isMatch && within && !spanHolding(within, row.key)) continue;
      if (given && !given.add(row.id)) continue;
      if (row.isMatch || this.matches(row.document)) found.push(row);
      if (!row.isMatch && operation.mustPause) await operation.yield();
    }
    return found;
  }

  async #checkOrder(plan: Plan): Promise<Plan> {
    const index = this.indexOf(plan.scans[0] as IndexScan);
    for (let span = plan.sortedUnlessIn; span; ) {
      const { rows, rest } = await this.reader.scan(this.collection as Collection, index, {
        span,
        reverse: false,
        rowsMax: 1,
      });
      if (rows.length > 0) return unsorted(plan);
      span = rest;
    }
    return plan;
  }

  /** Of many spans the first few stand for all. */
  async #readsMoreThan(count: number, { scans }: Plan): Promise<boolean> {
    for (const scan of scans) {
      const share = Math.floor(count / scans.length / scan.spans.length);
      for (const span of scan.spans.slice(0, TRIAL_SPANS_MAX)) {
        if (await this.reader.holdsMoreThan(share, this.collection as Collection, this.indexOf(scan), span)) {
          return true;
        }
      }
    }
    return false;
  }
}

/** The natural order of a capped collection is that of insertion. */
function inArrivalOrder(plan: Plan, { sort, hint }: Query): Plan {
  const [scan] = plan.scans as [IndexScan];
  const isNatural = [sort, hint].some((spec) => spec instanceof Doc && naturalDirection(spec));
  const readsAll = hint === undefined && !sort && isFullScan(scan);
  if (!isNatural && !readsAll) return plan;
  const sorted = !sort || naturalDirection(sort) !== undefined;
  return { ...plan, sorted, scans: [{ index: ARRIVAL_INDEX, spans: [EVERY_ARRIVAL], reverse: scan.reverse }] };
}
