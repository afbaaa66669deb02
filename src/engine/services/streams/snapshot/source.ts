import { EVERYTHING, KEY_END, type Key, type Span } from '../../../base/bson/key.js';
import { bucketOf, holdsBucket } from '../../../base/keys/partition.js';
import { intersect } from '../../../base/keys/spans.js';
import { countWhile } from '../../../base/structures/sorted.js';
import type { Operation } from '../../../base/time/operation.js';
import type { Found } from '../../../execution/reads/reader.js';
import type { Snapshot } from '../../../execution/reads/snapshot.js';
import type { Collection } from '../../../storage/state/collection.js';
import { keyAfter, type Scanned } from '../../../storage/store/tables/versioned-table.js';
import { documentFilterOf } from '../filters/document-filter.js';
import type { StreamPlan } from '../plan.js';
import { type Candidates, findCandidates } from './candidates.js';

export const COPY_CHUNK_DOCUMENTS = 1000;
/** How many keys one partition looks through at a time. */
const KEYS_MAX = 8192;

export interface Rows {
  /** Empty only if they are the last. */
  readonly rows: readonly Found[];
  readonly isLast: boolean;
}

/** Reads what a stream is to copy of one collection at one time, in the order of its keys. */
export class DocumentSource {
  /** What the last search found, for as long as memory is not needed. */
  #candidates: WeakRef<Candidates> | undefined;

  constructor(
    readonly snapshot: Snapshot,
    readonly collection: Collection,
    private readonly documentCount: number,
    private readonly plan: StreamPlan,
  ) {}

  /** The next documents after a key, which must not be below an earlier call's. Some may fail the stream's filter. */
  async read(after: Key, operation: Pick<Operation, 'pause'>): Promise<Rows> {
    for (let from = after; ; await operation.pause()) {
      const candidates = await this.#candidatesAfter(from, operation);
      if ('spans' in candidates) return this.#readSpans(candidates.spans, from, operation);
      const first = countWhile(candidates.keys, (key) => key <= from);
      const keys = candidates.keys.slice(first, first + COPY_CHUNK_DOCUMENTS);
      const { rows, readCount } = await this.#fetch(keys);
      const isLast = candidates.areAll && first + readCount === candidates.keys.length;
      if (rows.length > 0 || isLast) return { rows, isLast };
      from = keys[readCount - 1] as Key;
    }
  }

  async #candidatesAfter(after: Key, operation: Pick<Operation, 'pause'>): Promise<Candidates> {
    const known = this.#candidates?.deref();
    if (known && ('spans' in known || known.areAll || (known.keys.at(-1) as Key) > after)) return known;
    const { snapshot, collection, documentCount } = this;
    const isWanted = (key: Key) => this.#isInShare(key);
    const search = { ...this.#query(), snapshot, collection, documentCount, after, operation, isWanted };
    const candidates = (await findCandidates(search)) ?? { spans: [EVERYTHING] };
    this.#candidates = new WeakRef(candidates);
    return candidates;
  }

  /** A live query's own filter, or what the stream's leading `$match` asks of documents. */
  #query() {
    const { live, pipeline, environment } = this.plan;
    if (live) return { filter: live.filter, environment: live.environmentFor(this.collection) };
    return { filter: documentFilterOf(pipeline.leadingFilter), environment };
  }

  #isInShare(key: Key): boolean {
    const { partition } = this.plan.features;
    return !partition || holdsBucket(partition, bucketOf(key));
  }

  async #readSpans(spans: readonly Span[], after: Key, operation: Pick<Operation, 'pause'>): Promise<Rows> {
    const first = countWhile(spans, ({ to }) => to <= keyAfter(after));
    for (let at = first; at < spans.length; at++) {
      let [span] = intersect([spans[at] as Span], [{ from: keyAfter(after), to: KEY_END }]) as (Span | undefined)[];
      for (; span; await operation.pause()) {
        const { rows, rest } = await this.#scan(span);
        if (rows.length > 0) return { rows, isLast: !rest && at === spans.length - 1 };
        span = rest;
      }
    }
    return { rows: [], isLast: true };
  }

  /** A partition is picked out by its keys, so that the documents of the others are not read. */
  async #scan(span: Span): Promise<Scanned<Found>> {
    const { snapshot, collection } = this;
    const { partition } = this.plan.features;
    const keys =
      partition && (await snapshot.scanKeys(collection, span, Math.min(partition.of * COPY_CHUNK_DOCUMENTS, KEYS_MAX)));
    if (!keys) {
      const scan = { span, reverse: false, rowsMax: COPY_CHUNK_DOCUMENTS };
      const { rows, rest } = await snapshot.scan(collection, undefined, scan);
      return { rows: rows.filter(({ key }) => this.#isInShare(key)), rest };
    }
    const own = keys.rows.filter((key) => this.#isInShare(key));
    const { rows, readCount } = await this.#fetch(own);
    const unread = own[readCount];
    return { rows, rest: unread === undefined ? keys.rest : { from: unread, to: span.to } };
  }

  /** Large documents make it stop short of the last key. */
  async #fetch(keys: readonly Key[]): Promise<{ rows: Found[]; readCount: number }> {
    const documents = keys.length > 0 ? await this.snapshot.fetch(this.collection, keys) : [];
    const rows = documents.flatMap((document, at) =>
      document ? [{ key: keys[at] as Key, id: keys[at] as Key, document }] : [],
    );
    return { rows, readCount: documents.length };
  }
}
