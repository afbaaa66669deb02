import { int32At } from '../../base/bson/layout.js';
import { checkSeals, SEAL_BYTES, seal, unseal } from './seal.js';

// Handing a row from SQLite to JavaScript costs several times as much as finding it. So a query joins a column of
// many rows into one value, and that is parted again here.

/** A longer value leaves a gap and is read singly, which bounds what one query can gather. */
const PACKED_BYTES_MAX = 2048;

export interface Packing<V> {
  /** What a row holds for a value, and the way back. */
  toStored(value: V): V;
  fromStored(stored: V): V;
  /** What that adds to its length. */
  readonly addedBytes: number;
  /** SQL for what one row gives: its column, or a gap if that is long or the condition fails. */
  cell(column: string, condition: string): string;
  /** SQL for the aggregate that joins those. */
  joined(cell: string): string;
  /** `undefined` stands for a gap. */
  unpack(packed: V): (V | undefined)[];
}

const cellOr = (gap: string) => (column: string, condition: string) =>
  `iif(${condition} AND octet_length(${column}) <= ${PACKED_BYTES_MAX}, ${column}, ${gap})`;

const GAP_BYTES = 4;

/** A document begins with its length, and a gap is a length of zero. All that are unpacked together share memory. */
export const DOCUMENTS: Packing<Buffer> = {
  toStored: seal,
  fromStored: unseal,
  addedBytes: SEAL_BYTES,
  cell: cellOr(`x'${seal(Buffer.alloc(GAP_BYTES)).toString('hex')}'`),
  joined: (cell) => `CAST(group_concat(${cell}, '') AS BLOB)`,
  unpack(packed) {
    checkSeals(packed);
    const values = [];
    for (let at = 0; at < packed.length; ) {
      const length = int32At(packed, at);
      values.push(length === 0 ? undefined : packed.subarray(at, at + length));
      at += (length || GAP_BYTES) + SEAL_BYTES;
    }
    return values;
  },
};

/** No key holds U+0000 or is a lone U+0001. */
export const KEYS: Packing<string> = {
  toStored: (key) => key,
  fromStored: (key) => key,
  addedBytes: 0,
  cell: cellOr('char(1)'),
  joined: (cell) => `group_concat(${cell}, char(0))`,
  unpack: (packed) => packed.split('\0').map((key) => (key === '\x01' ? undefined : key)),
};
