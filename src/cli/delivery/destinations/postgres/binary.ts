import { int32At } from '../../../../engine/base/bson/layout.js';
import { Type } from '../../../../engine/base/bson/value.js';
import { pastName, type RawValue } from '../../../ejson/raw.js';
import { JsonWriter } from '../../../ejson/write.js';
import type { Change } from '../copy/change.js';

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

/** A writer for this many bytes of BSON, whose JSON is seldom much longer. */
const writerFor = (bsonBytes: number): JsonWriter => new JsonWriter(Math.ceil(1.25 * bsonBytes));

/** The data of a binary COPY into the columns `id` and `doc`. */
export function copyDataOfRows(rows: readonly Row[]): Buffer[] {
  const writer = writerFor(rows.reduce((sum, { document }) => sum + document.length, 0));
  for (const { id, document } of rows) {
    writer.punctuate(TWO_FIELDS);
    writer.writeSized(id.type, id.bytes, 0);
    writer.writeSized(Type.object, document, 0, JSONB_VERSION);
  }
  return [COPY_HEADER, writer.written, COPY_TRAILER];
}

/** The same, for changes that each insert a whole document. */
export function copyDataOfInserts(changes: readonly Change[]): Buffer[] {
  const writer = writerFor(changes.reduce((sum, { bytes, documentAt }) => sum + int32At(bytes, documentAt), 0));
  for (const { bytes, idElement, documentAt } of changes) {
    writer.punctuate(TWO_FIELDS);
    writer.writeSized(bytes[idElement] as number, bytes, pastName(bytes, idElement + 1));
    writer.writeSized(Type.object, bytes, documentAt, JSONB_VERSION);
  }
  return [COPY_HEADER, writer.written, COPY_TRAILER];
}

/** A `text[]` or a `jsonb[]` of the values as Extended JSON. */
export function arrayOf(type: keyof typeof TYPE_IDS, values: readonly RawValue[]): Buffer {
  const writer = writerFor(values.reduce((sum, { bytes }) => sum + bytes.length, 0));
  for (const value of values) {
    writer.writeSized(value.type, value.bytes, 0, type === 'jsonb' ? JSONB_VERSION : '');
  }
  const header = Buffer.alloc(20);
  // One dimension, no nulls, the type of the elements, their count, and the index of the first.
  for (const [at, word] of [1, 0, TYPE_IDS[type], values.length, 1].entries()) header.writeInt32BE(word, 4 * at);
  return Buffer.concat([header, writer.written]);
}
