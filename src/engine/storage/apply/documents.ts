import { Doc } from '../../base/bson/document.js';
import type { Key, Span } from '../../base/bson/key.js';
import { intersect } from '../../base/keys/spans.js';
import { BACKFILL_BYTES_MAX, CHUNK_CHANGES_MAX } from '../../base/limits.js';
import type { Sliced } from '../../base/structures/sliced.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import { changedPaths } from '../../query/update/description.js';
import { applyPatch } from '../journal/patch.js';
import type { Write } from '../journal/record.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { Collection, Index } from '../state/collection.js';
import type { Store } from '../store/store.js';
import type { Space } from '../store/tables/versioned-table.js';
import { Arrivals, arrivalAt } from './arrivals.js';
import { EntryBatch } from './entry-batch.js';

/** One document can have a million entries in an index, so work may pause after this many. */
const ENTRIES_PER_STEP = 128;

export interface CopiedDocument {
  readonly id: Key;
  readonly document: Doc;
  readonly arrival: Key | undefined;
}

/** A span whose documents are on their way from another node, and what has been written to it since they left. */
interface Expected extends Span {
  readonly space: Space;
  readonly writes: [Write, ClusterTime, place: number][];
}

/** The entries that an index's builder has made for a span of documents, as those were at one time. */
export interface MadeEntries {
  readonly span: Span;
  readonly readAt: ClusterTime;
  readonly indexes: readonly { readonly index: Index; readonly entries: EntryBatch }[];
}

/** Stores the documents that this node holds, and derives their index entries, which are not in the journal. */
export class DocumentApplier {
  readonly arrivals: Arrivals;
  #expected: Expected | undefined;
  readonly #offers = new Set<MadeEntries>();

  constructor(
    private readonly store: Store,
    private readonly state: ClusterState,
  ) {
    this.arrivals = new Arrivals(store);
  }

  /** @param place Of the write within its commit. */
  *write(collection: Collection, write: Write, time: ClusterTime, place: number): Sliced {
    const { space } = collection;
    const { key } = write;
    const expected = this.#expected;
    if (this.store.holdings.has(space, key)) yield* this.#store(collection, write, time, place);
    else if (expected?.space === space && key >= expected.from && key < expected.to) {
      expected.writes.push([write, time, place]);
    }
  }

  /** Spares apply making the entries of a backfill that this node is about to propose. Returns what withdraws them. */
  offerEntries(made: MadeEntries): () => void {
    this.#offers.add(made);
    return () => this.#offers.delete(made);
  }

  *backfill({ space }: Collection, index: Index, span: Span, time: ClusterTime): Sliced {
    const offered = this.#offeredEntries(space, index, span);
    if (!offered) return yield* this.#insertEntries(space, index, span, time);
    offered.insertInto(this.store.entries, index.space, time);
    yield;
  }

  *#insertEntries(space: Space, index: Index, whole: Span, time: ClusterTime): Sliced {
    const { documents, entries, holdings } = this.store;
    let batch = new EntryBatch();
    for (const held of intersect([whole], holdings.of(space))) {
      for (let span: Span | undefined = held; span; ) {
        const { rows, rest } = documents.scan(space, { span, reverse: false, rowsMax: CHUNK_CHANGES_MAX }, time);
        for (const { key, value } of rows) {
          batch.add(key, yield* index.definition.storedKeysOf(Doc.read(value)));
          if (batch.bytes < BACKFILL_BYTES_MAX) continue;
          batch.insertInto(entries, index.space, time);
          batch = new EntryBatch();
          yield;
        }
        span = rest;
      }
    }
    batch.insertInto(entries, index.space, time);
    yield;
  }

  expect(space: Space, { from, to }: Span): void {
    this.#expected = { space, from, to, writes: [] };
  }

  expectNothing(): void {
    this.#expected = undefined;
  }

  /** Takes the expected documents up to `to`, as they were at `time`, and brings them up to the present. */
  *install(copied: readonly CopiedDocument[], to: Key, time: ClusterTime): Sliced {
    const { space, from, writes } = this.#expected as Expected;
    const collection = this.state.catalog.inSpace(space);
    if (!collection) return;
    for (const { id, document, arrival } of copied) {
      for (const index of collection.indexes) yield* this.#reindex(index, id, undefined, document, time);
      if (collection.cap) this.arrivals.add(collection.cap.order.space, id, arrival as Key, time);
      this.store.documents.insert(space, id, document.toBytes(), time);
      yield;
    }
    for (const [write, at, place] of writes) {
      if (write.key < to) yield* this.#store(collection, write, at, place);
      yield;
    }
    this.store.holdings.add(space, { from, to, since: this.state.head.time });
  }

  /** Deletes some documents that have moved away, with their entries. Returns whether there may be more. */
  *deleteSomeReleased(): Sliced<boolean> {
    const { documents, entries, holdings } = this.store;
    const { space, span } = holdings.firstReleased() ?? {};
    if (!space || !span) return false;
    // A dropped collection is deleted as a whole.
    const collection = this.state.catalog.inSpace(space);
    const { time } = this.state.head;
    const { rows, rest } = documents.scan(space, { span, reverse: false, rowsMax: CHUNK_CHANGES_MAX }, time);
    for (const { key, value } of collection ? rows : []) {
      for (const index of collection?.indexes ?? []) {
        for (const indexKey of index.definition.keysIfFit(Doc.read(value))) entries.erase(index.space, indexKey + key);
      }
      const order = collection?.cap?.order.space;
      if (order) for (const entry of this.arrivals.entriesOf(order, key, time)) entries.erase(order, entry);
      documents.erase(space, key);
      yield;
    }
    holdings.markDeleted(space, { from: span.from, to: (collection && rest?.from) ?? span.to });
    return true;
  }

  /** They are what apply would make itself, provided that it holds all of the documents and none has changed. */
  #offeredEntries(space: Space, index: Index, { from, to }: Span): EntryBatch | undefined {
    const { documents, holdings } = this.store;
    for (const { span, readAt, indexes } of this.#offers) {
      const made = indexes.find((each) => each.index.space === index.space);
      if (!made || span.from !== from || span.to !== to || !holdings.isWhole(space, readAt)) continue;
      if (documents.lastWriteTo(space) <= readAt || !documents.wasWrittenAfter(space, span, readAt))
        return made.entries;
    }
    return undefined;
  }

  *#store(collection: Collection, write: Write, time: ClusterTime, place: number): Sliced {
    const { documents, entries } = this.store;
    const { space, cap } = collection;
    const { kind, key, before, patch, description } = write;
    const indexes =
      description && collection.indexes.length > 0 ? touchedBy(description, collection) : collection.indexes;
    const needsOld = kind !== 'insert' && (patch || indexes.length > 0);
    const old = needsOld ? (before ?? Doc.read(documents.get(space, key, time) as Buffer)) : undefined;
    const document = patch ? applyPatch(old as Doc, patch) : write.document;
    for (const index of indexes) yield* this.#reindex(index, key, old, kind === 'delete' ? undefined : document, time);
    if (kind === 'insert') {
      if (cap) this.arrivals.add(cap.order.space, key, arrivalAt(time, place), time);
      documents.insert(space, key, document.toBytes(), time);
    } else if (kind === 'delete') {
      const order = cap?.order.space;
      if (order) for (const entry of this.arrivals.entriesOf(order, key, time)) entries.delete(order, entry, time);
      documents.delete(space, key, time);
    } else documents.update(space, key, document.toBytes(), time);
  }

  *#reindex(index: Index, key: Key, before: Doc | undefined, after: Doc | undefined, time: ClusterTime): Sliced {
    const { entries } = this.store;
    const stale = new Set(before && (yield* index.definition.storedKeysOf(before)));
    let count = 0;
    for (const indexKey of after ? yield* index.definition.storedKeysOf(after) : []) {
      if (++count % ENTRIES_PER_STEP === 0) yield;
      if (!stale.delete(indexKey)) entries.insert(index.space, indexKey + key, key, time);
    }
    for (const indexKey of stale) {
      if (++count % ENTRIES_PER_STEP === 0) yield;
      entries.delete(index.space, indexKey + key, time);
    }
  }
}

/** Most updates change no indexed field, and then no key need be made. */
function touchedBy(description: Doc, { indexes }: Collection): readonly Index[] {
  const paths = changedPaths(description);
  return indexes.filter(({ definition }) => paths.some((path) => definition.dependsOn(path)));
}
