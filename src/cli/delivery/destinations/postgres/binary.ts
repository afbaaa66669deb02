import { Type } from '../../../../engine/base/bson/value.js';
import type { RawValue } from '../../../ejson/raw.js';
import { JsonWriter } from '../../../ejson/write.js';

// PostgreSQL's binary forms, in which no text needs escaping, so none can be taken for anything but data.

/** A binary `jsonb` is its text after this version byte. */
const JSONB_VERSION = '\x01';
const TYPE_IDS = { text: 25, jsonb: 3802 };

/** The signature, no flags and no extension. */
const COPY_HEADER = Buffer.from('PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0', 'latin1');
const TWO_FIELDS = '\0\x02';
const COPY_TRAILER = Buffer.from([0xff, 0xff]);

export interface Row {
  readonly id: RawValue;
  readonly document: Buffer;
}

/** The data of a binary COPY into the columns `id` and `doc`. */
export function copyDataOf(rows: readonly Row[]): Buffer[] {
  const writer = new JsonWriter(2 * rows.reduce((bytes, { document }) => bytes + document.length, 0));
  for (const { id, document } of rows) {
    writer.punctuate(TWO_FIELDS);
    writer.writeSized(id.type, id.bytes);
    writer.writeSized(Type.object, document, JSONB_VERSION);
  }
  return [COPY_HEADER, writer.written, COPY_TRAILER];
}

/** A `text[]` or a `jsonb[]` of the values as Extended JSON. */
export function arrayOf(type: keyof typeof TYPE_IDS, values: readonly RawValue[]): Buffer {
  const writer = new JsonWriter(2 * values.reduce((sum, { bytes }) => sum + bytes.length, 0));
  for (const value of values) writer.writeSized(value.type, value.bytes, type === 'jsonb' ? JSONB_VERSION : '');
  const header = Buffer.alloc(20);
  // One dimension, no nulls, the type of the elements, their count, and the index of the first.
  for (const [at, word] of [1, 0, TYPE_IDS[type], values.length, 1].entries()) header.writeInt32BE(word, 4 * at);
  return Buffer.concat([header, writer.written]);
}
