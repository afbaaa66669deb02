import { ObjectId, UUID } from 'bson';

/** Turns a document's number into its key. Keys of one kind are equally long, so requests can be encoded ahead. */
export interface KeyKind {
  sqlType: string;
  length: number;
  /** What BSON puts between a field's name and the bytes of the key. */
  bsonPrefixLength: number;
  /** In PostgreSQL's binary form. */
  write(target: Buffer, offset: number, id: number): void;
  /** Where BSON's form differs from that. */
  writeBson?(target: Buffer, offset: number, id: number): void;
  decode(bytes: Buffer): number | string | ObjectId | UUID;
}

export function keyBytes(kind: KeyKind, id: number): Buffer {
  const bytes = Buffer.alloc(kind.length);
  kind.write(bytes, 0, id);
  return bytes;
}

export const keyValue = (kind: KeyKind, id: number) => kind.decode(keyBytes(kind, id));

/** Looks random, and never gives two numbers the same result, because each step can be undone. */
function scramble(value: number): number {
  const once = Math.imul(value ^ (value >>> 16), 0x2c1b3c6d);
  const twice = Math.imul(once ^ (once >>> 15), 0x297a2d39);
  return (twice ^ (twice >>> 16)) >>> 0;
}

export const ASCENDING_INTEGER: KeyKind = {
  sqlType: 'integer',
  length: 4,
  bsonPrefixLength: 0,
  write: (target, offset, id) => target.writeInt32BE(id, offset),
  writeBson: (target, offset, id) => target.writeInt32LE(id, offset),
  decode: (bytes) => bytes.readInt32BE(),
};

/** As one driver makes them: the same start, then a counter. */
export const ASCENDING_OBJECT_ID: KeyKind = {
  sqlType: 'bytea',
  length: 12,
  bsonPrefixLength: 0,
  write: (target, offset, id) => target.writeInt32BE(id, offset + target.write('6955b900a1b2c3d4', offset, 'hex')),
  decode: (bytes) => new ObjectId(bytes),
};

export const RANDOM_UUID: KeyKind = {
  sqlType: 'uuid',
  length: 16,
  bsonPrefixLength: 5,
  write(target, offset, id) {
    for (let at = 0, word = id; at < 16; at += 4) {
      word = scramble(word + 1);
      target.writeUInt32BE(word, offset + at);
    }
  },
  decode: (bytes) => new UUID(bytes),
};

export const RANDOM_STRING: KeyKind = {
  sqlType: 'text',
  length: 26,
  bsonPrefixLength: 4,
  write: (target, offset, id) =>
    target.write(`order-${scramble(id).toString(16).padStart(8, '0')}@example.com`, offset),
  decode: (bytes) => bytes.toString(),
};
