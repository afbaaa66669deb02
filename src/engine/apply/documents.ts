import { Doc } from '../bson/document.js';
import type { Key, Span } from '../bson/key.js';
import type { ClusterTime } from '../cluster-time.js';
import { CommandError } from '../errors.js';
import type { Write } from '../journal/record.js';
import { CHUNK_CHANGES_MAX } from '../limits.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { Collection, Index } from '../state/collection.js';
import type { Store } from '../store/store.js';
import { Arrivals } from './arrivals.js';

/** Stores documents, and derives their index entries, which are not in the journal. */
export class DocumentApplier {
  readonly #arrivals: Arrivals;

  constructor(
    private readonly store: Store,
    private readonly state: ClusterState,
  ) {
    this.#arrivals = new Arrivals(store);
  }

  write(collection: Collection, { kind, key, document, grownBytes, before }: Write, time: ClusterTime): void {
    const { documents } = this.store;
    const { space, indexes } = collection;
    if (indexes.length > 0) {
      const old = kind === 'insert' ? undefined : (before ?? Doc.read(documents.get(space, key, time) as Buffer));
      for (const index of indexes) this.#reindex(index, key, old, kind === 'delete' ? undefined : document, time);
    }
    if (collection.cap) this.#arrivals.record(collection.cap.order, kind, key, time);
    if (kind === 'insert') documents.insert(space, key, document.toBytes(), time);
    else if (kind === 'delete') documents.delete(space, key, time);
    else documents.update(space, key, document.toBytes(), time);
    this.state.ranges.count(space, key, Number(kind === 'insert') - Number(kind === 'delete'), grownBytes);
  }

  backfill({ space }: Collection, index: Index, whole: Span, time: ClusterTime): void {
    for (let span: Span | undefined = whole; span; ) {
      const { rows, rest } = this.store.documents.scan(
        space,
        { span, reverse: false, rowsMax: CHUNK_CHANGES_MAX },
        time,
      );
      for (const { key, value } of rows) this.#reindex(index, key, undefined, Doc.read(value), time);
      span = rest;
    }
  }

  #reindex(index: Index, key: Key, before: Doc | undefined, after: Doc | undefined, time: ClusterTime): void {
    const { entries } = this.store;
    const stale = new Set(this.#keysOf(index, before));
    for (const indexKey of this.#keysOf(index, after)) {
      if (!stale.delete(indexKey)) entries.insert(index.space, indexKey + key, key, time);
    }
    for (const indexKey of stale) entries.delete(index.space, indexKey + key, time);
  }

  #keysOf({ definition, space }: Index, document: Doc | undefined): readonly Key[] {
    if (!document) return [];
    try {
      const { keys, arrayFields } = definition.keysOf(document);
      const { multikey } = this.state.catalog;
      const known = arrayFields && (multikey.get(space) ?? 0);
      if (arrayFields & ~known) multikey.set(space, known | arrayFields);
      return keys;
    } catch (error) {
      // Only a document older than the index can be unfit for it, and then its builder gives up.
      if (error instanceof CommandError) return [];
      throw error;
    }
  }
}
