import type { Doc } from '../bson/document.js';
import type { Key, Span } from '../bson/key.js';
import type { Namespace } from '../namespace.js';
import type { Collection, Index } from '../state/collection.js';
import type { Scan, Scanned } from '../store/versioned-table.js';

export interface Found {
  /** Where the scan met it: its `_id` key, or its index entry. */
  readonly key: Key;
  readonly id: Key;
  readonly document: Doc;
}

/** The data as of one moment. Asynchronous and batched, so that a remote range is only another implementation. */
export interface Reader {
  collection(namespace: Namespace): Collection | undefined;
  /** A bit for each field of the index on whose path any document ever had an array. */
  arrayFields(index: Index): number;
  /** Whether a span has more than so many entries, or documents. It only steers a plan, so it need not be exact. */
  holdsMoreThan(count: number, collection: Collection, index: Index | undefined, span: Span): Promise<boolean>;
  /** The documents of the first so many keys: at least one, and fewer than all if they are large. */
  fetch(collection: Collection, ids: readonly Key[]): Promise<readonly (Doc | undefined)[]>;
  /** In the order of the index, or of `_id` without one. */
  scan(collection: Collection, index: Index | undefined, scan: Scan): Promise<Scanned<Found>>;
}
