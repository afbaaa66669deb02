import { Doc } from '../../base/bson/document.js';
import type { Key, Span } from '../../base/bson/key.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { Store } from '../../storage/store/store.js';
import { keyAfter, type Row, type Scan, type Scanned, type Space } from '../../storage/store/versioned-table.js';
import type { Found } from './reader.js';

// Reads of this node's store. The caller has made sure that it holds what is asked for.

/** The documents of the first so many keys: at least one, and fewer than all if they are large. */
export function readDocuments(store: Store, space: Space, ids: readonly Key[], time: ClusterTime): (Doc | undefined)[] {
  return store.documents.getMany(space, ids, time).map((value) => value && Doc.read(value));
}

export function scanDocuments(store: Store, space: Space, scan: Scan, time: ClusterTime): Scanned<Found> {
  const { rows, rest } = store.documents.scan(space, scan, time);
  return { rows: rows.map(({ key, value }) => ({ key, id: key, document: Doc.read(value) })), rest };
}

/** Follows an index's entries to their documents. */
export function withDocuments(
  store: Store,
  space: Space,
  scan: Scan,
  { rows, rest }: Scanned<Row<Key>>,
  time: ClusterTime,
): Scanned<Found> {
  const ids = rows.map(({ value }) => value);
  const documents = readDocuments(store, space, ids, time);
  const read = rows.slice(0, documents.length);
  const found = read
    .map(({ key, value }, at) => ({ key, id: value, document: documents[at] }))
    // A new release of ICU may fold a rare string in a new way, and so leave its old entry behind.
    .filter((row): row is Found => row.document !== undefined);
  return { rows: found, rest: read.length < rows.length ? restAfter((read.at(-1) as Row<Key>).key, scan) : rest };
}

/** What is left of a scan that stops with this key. */
export const restAfter = (key: Key, { span, reverse }: Scan): Span =>
  reverse ? { from: span.from, to: key } : { from: keyAfter(key), to: span.to };
