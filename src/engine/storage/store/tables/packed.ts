import { Doc } from '../../../base/bson/document.js';
import { encodeKey, type Key } from '../../../base/bson/key.js';
import { int32At } from '../../../base/bson/layout.js';
import type { Value } from '../../../base/bson/value.js';
import type { Row } from './scan.js';
import { checkSeals, SEAL_BYTES, unseal } from './seal.js';

// Handing a row from SQLite to JavaScript costs several times as much as finding it. So a query packs many rows into
// one value with an aggregate, and they are parted again here.
//
// SQLite promises no order within an aggregate, only that those of one query take its rows in the same. So a
// reader orders the rows by their keys, or by their places in a second aggregate.
// Nor does it promise that `group_concat` keeps binary bytes, so documents are checked against their checksums
// before any is used.

/** A longer row is read by itself, which bounds what one query can gather. */
export const PACKED_BYTES_MAX = 2048;

export interface Packing<V> {
  /** The value that a row holds. */
  fromStored(stored: V): V;
  /** What a row adds to the length of a value. */
  readonly addedBytes: number;
  /** SQL for the bytes that a row adds to the packed value. */
  readonly rowBytes: string;
  /** SQL for the aggregate, over all rows or over those that meet a condition. */
  readonly packed: string;
  packedIf(condition: string): string;
  /** Both are in the order of the aggregate. */
  valuesIn(packed: V): V[];
  unpack(packed: V): Row<V>[];
}

/** A document is stored under the key of its `_id`. */
export const keyOfDocument = (document: Doc): Key => encodeKey(document.get('_id') as Value);

/** Where the document after this one begins, in the documents that `DOCUMENTS` has packed. */
export const nextPacked = (packed: Buffer, at: number): number => at + int32At(packed, at) + SEAL_BYTES;

function unsealAll(packed: Buffer): Buffer[] {
  checkSeals(packed);
  const documents = [];
  for (let at = 0; at < packed.length; at = nextPacked(packed, at)) {
    documents.push(packed.subarray(at, at + int32At(packed, at)));
  }
  return documents;
}

/** Sealed documents, end to end. All that are unpacked together share memory. */
export const DOCUMENTS: Packing<Buffer> = {
  fromStored: unseal,
  addedBytes: SEAL_BYTES,
  rowBytes: 'octet_length(value)',
  packed: `CAST(group_concat(value, '') AS BLOB)`,
  packedIf: (condition) => `CAST(group_concat(value, '') FILTER (WHERE ${condition}) AS BLOB)`,
  valuesIn: unsealAll,
  unpack: (packed) => unsealAll(packed).map((value) => ({ key: keyOfDocument(Doc.read(value)), value })),
};

const PACKED_ENTRIES = 'group_concat(key || char(0) || value, char(0))';

function entriesIn(packed: Key): Row<Key>[] {
  const parts = packed.split('\0');
  const rows = [];
  for (let at = 0; at < parts.length; at += 2) rows.push({ key: parts[at] as Key, value: parts[at + 1] as Key });
  return rows;
}

/** Keys and values in turn, parted by U+0000, which no key has. */
export const ENTRIES: Packing<Key> = {
  fromStored: (key) => key,
  addedBytes: 0,
  rowBytes: 'octet_length(key) + octet_length(value)',
  packed: PACKED_ENTRIES,
  packedIf: (condition) => `${PACKED_ENTRIES} FILTER (WHERE ${condition})`,
  valuesIn: (packed) => entriesIn(packed).map(({ value }) => value),
  unpack: entriesIn,
};
