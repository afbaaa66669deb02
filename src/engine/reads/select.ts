import type { Doc } from '../bson/document.js';
import { EVERYTHING, type Key, type Span } from '../bson/key.js';
import type { Value } from '../bson/value.js';
import type { Operation } from '../operation.js';
import type { Environment } from '../query/environment.js';
import { planQuery, pointKey } from '../query/indexes/plan.js';
import { compileFilter, type Predicate } from '../query/match/compile.js';
import type { Collection, Index } from '../state/collection.js';
import type { Found, Reader } from './reader.js';

export interface Query {
  readonly filter: Doc;
  readonly sort?: Doc | undefined;
  readonly hint?: Value | undefined;
}

/** Scans begin small, for the many queries that want one document, and double up to the largest. */
const SCAN_ROWS_FIRST = 16;
const SCAN_ROWS_MAX = 1024;

/** A query that is planned against one reader. */
export class Selector {
  readonly matches: Predicate;
  /** The only `_id` that can match, if the filter names one. */
  readonly point: Key | undefined;
  /** Whether `batches` already come in the order of the sort. */
  readonly isSorted: boolean = true;
  /** Undefined if it reads documents by `_id`. */
  readonly index: Index | undefined;
  /** Documents read so far, matching or not. */
  examinedCount = 0;
  readonly #spans: readonly Span[] = [];
  readonly #reverse: boolean = false;

  constructor(
    private readonly reader: Reader,
    private readonly collection: Collection | undefined,
    query: Query,
    environment: Environment,
  ) {
    this.matches = compileFilter(query.filter, environment);
    this.point = query.hint === undefined && !query.sort ? pointKey(query.filter, environment) : undefined;
    if (!collection || this.point !== undefined) return;
    const ready = collection.indexes.filter(({ builder }) => !builder);
    const candidates = ready.map((index) => ({ definition: index.definition, multikey: reader.isMultikey(index) }));
    const { index, spans, reverse, sorted } = planQuery(query, candidates, environment);
    this.index = ready.find(({ definition }) => definition === index);
    this.#spans = reverse ? spans.toReversed() : spans;
    this.#reverse = reverse;
    this.isSorted = sorted || !query.sort;
  }

  /** Whether it must read the whole collection. */
  get isFullScan(): boolean {
    return !this.index && this.#spans[0]?.from === EVERYTHING.from && this.#spans[0].to === EVERYTHING.to;
  }

  /** The documents that match, each once. No batch is empty. */
  async *batches(operation: Operation): AsyncGenerator<readonly Found[]> {
    const { reader, collection, matches, point } = this;
    if (!collection) return;
    if (point !== undefined) {
      const [document] = await reader.fetch(collection, [point]);
      if (document) this.examinedCount++;
      if (document && matches(document)) yield [{ key: point, id: point, document }];
      return;
    }
    const index = this.index;
    const met = new Set<Key>();
    const isFirstMeeting = ({ id }: Found) => !met.has(id) && met.add(id);
    let rowsMax = SCAN_ROWS_FIRST;
    for (const whole of this.#spans) {
      for (let span: Span | undefined = whole; span; rowsMax = Math.min(2 * rowsMax, SCAN_ROWS_MAX)) {
        await operation.pause();
        const { rows, rest } = await reader.scan(collection, index, { span, reverse: this.#reverse, rowsMax });
        this.examinedCount += rows.length;
        const found = rows.filter(({ document }) => matches(document));
        const fresh = index && reader.isMultikey(index) ? found.filter(isFirstMeeting) : found;
        if (fresh.length > 0) yield fresh;
        span = rest;
      }
    }
  }
}
