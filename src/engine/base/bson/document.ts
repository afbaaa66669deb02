import type { Sliced } from '../structures/sliced.js';
import { copyOf, int32At, terminatorAt, valueLength } from './layout.js';
import {
  Binary,
  DateTime,
  Decimal,
  Double,
  MAX_KEY,
  MIN_KEY,
  ObjectId,
  Opaque,
  Regex,
  Timestamp,
  Type,
  UNDEFINED,
  type Value,
} from './value.js';
import { BsonWriter } from './writer.js';

export type Field = readonly [name: string, value: Value];

/** Fields whose names are our own. Users' names need `Field`s: an object reorders numeric keys. */
export type Fields = { readonly [name: string]: Value | undefined };

/**
 * An immutable, ordered document. One that was read from bytes decodes only what is asked of it and is
 * written back by copying, so a document that nothing changes keeps every byte.
 */
export class Doc {
  static readonly EMPTY = Doc.of([]);

  readonly type = Type.object;
  #bytes: Buffer | undefined;
  #start: number;
  #fields: readonly Field[] | undefined;

  private constructor(bytes: Buffer | undefined, start: number, fields: readonly Field[] | undefined) {
    this.#bytes = bytes;
    this.#start = start;
    this.#fields = fields;
  }

  /** A view of valid BSON. It and the values read from it keep `bytes` alive. */
  static read(bytes: Buffer, start = 0): Doc {
    return new Doc(bytes, start, undefined);
  }

  static of(fields: readonly Field[]): Doc {
    return new Doc(undefined, 0, fields);
  }

  /** Leaves out the fields that are `undefined`. */
  static from(object: Fields): Doc {
    const fields: Field[] = [];
    for (const name in object) {
      const value = object[name];
      if (value !== undefined) fields.push([name, value]);
    }
    return Doc.of(fields);
  }

  get fields(): readonly Field[] {
    this.#fields ??= readFields(this.#bytes as Buffer, this.#start);
    return this.#fields;
  }

  /** Does the work of `fields` ahead of it, for a document that may have a million of them or of elements. */
  *decodeInSlices(): Sliced {
    if (this.#fields) return;
    const fields: Field[] = [];
    const bytes = this.#bytes as Buffer;
    yield* readInSlices(bytes, this.#start, (value, from, to) => fields.push([readText(bytes, from, to), value]));
    this.#fields ??= fields;
  }

  /** The buffer that it lies in, from `start` on, unless its fields have been decoded and are quicker to search. */
  get undecodedBytes(): Buffer | undefined {
    return this.#fields ? undefined : this.#bytes;
  }

  get start(): number {
    return this.#start;
  }

  get isEmpty(): boolean {
    return this.#bytes ? this.#bytes[this.#start + 4] === 0 : this.fields.length === 0;
  }

  /** The length of its BSON form. Encodes a document that has none yet. */
  get byteLength(): number {
    return int32At(this.#encoded(), this.#start);
  }

  /** The value of the first field of that name. */
  get(name: string): Value | undefined {
    if (!this.#fields) return findValue(this.#bytes as Buffer, this.#start, name);
    for (const field of this.#fields) if (field[0] === name) return field[1];
    return undefined;
  }

  /** A copy with the field replaced in its place, appended if it is new, or removed if `value` is undefined. */
  with(name: string, value: Value | undefined): Doc {
    if (value === undefined) return Doc.of(this.fields.filter((field) => field[0] !== name));
    const at = this.fields.findIndex((field) => field[0] === name);
    return Doc.of(at < 0 ? [...this.fields, [name, value]] : this.fields.with(at, [name, value]));
  }

  /** A copy with further fields at its end, made without decoding the present ones. */
  append(fields: readonly Field[]): Doc {
    const kept = this.byteLength - 1;
    const writer = new BsonWriter(
      kept + fields.reduce((bytes, [name, value]) => bytes + name.length + estimate(value), 1),
    );
    writer.raw(this.#encoded(), this.#start, this.#start + kept);
    for (const [name, value] of fields) writer.element(name, value);
    writer.end(0);
    return Doc.read(writer.finish());
  }

  /** Its BSON form, which may share memory with a larger buffer. */
  toBytes(): Buffer {
    const bytes = this.#encoded();
    const length = int32At(bytes, this.#start);
    if (length === bytes.length) return bytes;
    // Kept, because a document that is written is asked for it several times.
    this.#bytes = bytes.subarray(this.#start, this.#start + length);
    this.#start = 0;
    return this.#bytes;
  }

  /** A copy that keeps no larger buffer alive. */
  detach(): Doc {
    return Doc.read(copyOf(this.toBytes()));
  }

  writeTo(writer: BsonWriter): void {
    if (this.#bytes) {
      writer.raw(this.#bytes, this.#start, this.#start + int32At(this.#bytes, this.#start));
      return;
    }
    const start = writer.begin();
    for (const field of this.fields) writer.element(field[0], field[1]);
    writer.end(start);
  }

  #encoded(): Buffer {
    if (!this.#bytes) {
      const writer = new BsonWriter();
      this.writeTo(writer);
      this.#bytes = writer.finish();
    }
    return this.#bytes;
  }
}

/** Room for an element's type, terminator and value. Too little only costs the writer a copy. */
const estimate = (value: Value): number => 2 + (value instanceof Doc ? value.byteLength : 24);

function readFields(bytes: Buffer, start: number): Field[] {
  const fields: Field[] = [];
  for (let at = start + 4, type = bytes[at]; type; type = bytes[at]) {
    const valueAt = terminatorAt(bytes, at + 1) + 1;
    fields.push([readText(bytes, at + 1, valueAt - 1), readValue(bytes, type as Type, valueAt)]);
    at = valueAt + valueLength(bytes, type, valueAt);
  }
  return fields;
}

function readArray(bytes: Buffer, start: number): Value[] {
  const values: Value[] = [];
  for (let at = start + 4, type = bytes[at]; type; type = bytes[at]) {
    const valueAt = terminatorAt(bytes, at + 1) + 1;
    values.push(readValue(bytes, type as Type, valueAt));
    at = valueAt + valueLength(bytes, type, valueAt);
  }
  return values;
}

const UNSLICED_ARRAY_BYTES_MAX = 1024;
const ELEMENTS_PER_STEP = 256;

/** @param take Is given each value of a document or an array, and where its name lies. */
function* readInSlices(bytes: Buffer, start: number, take: (value: Value, from: number, to: number) => void): Sliced {
  for (let at = start + 4, type = bytes[at], count = 1; type; type = bytes[at], count++) {
    const valueAt = terminatorAt(bytes, at + 1) + 1;
    const length = valueLength(bytes, type, valueAt);
    if (type === Type.array && length > UNSLICED_ARRAY_BYTES_MAX) {
      const values: Value[] = [];
      yield* readInSlices(bytes, valueAt, (value) => values.push(value));
      take(values, at + 1, valueAt - 1);
    } else take(readValue(bytes, type as Type, valueAt), at + 1, valueAt - 1);
    at = valueAt + length;
    if (count % ELEMENTS_PER_STEP === 0) yield;
  }
}

function findValue(bytes: Buffer, start: number, name: string): Value | undefined {
  for (let at = start + 4, type = bytes[at]; type; type = bytes[at]) {
    const valueAt = terminatorAt(bytes, at + 1) + 1;
    if (spells(bytes, at + 1, valueAt - 1, name)) return readValue(bytes, type as Type, valueAt);
    at = valueAt + valueLength(bytes, type, valueAt);
  }
  return undefined;
}

/** Compares without decoding for as long as the bytes are ASCII. */
export function spells(bytes: Buffer, start: number, end: number, text: string): boolean {
  for (let at = start; at < end; at++) {
    const byte = bytes[at] as number;
    if (byte > 0x7f) return bytes.toString('utf8', start, end) === text;
    if (byte !== text.charCodeAt(at - start)) return false;
  }
  return end - start === text.length;
}

const SHORT_TEXT_BYTES_MAX = 24;
const RECENT_SLOTS = 4096;
const RECENT_TEXTS: string[] = new Array(RECENT_SLOTS).fill('');
/** For each of those, its length in bytes and then the bytes. */
const RECENT_BYTES = new Uint8Array(RECENT_SLOTS * (1 + SHORT_TEXT_BYTES_MAX));

/** Field names and short values recur, and finding one again is several times cheaper than decoding it. */
export function readText(bytes: Buffer, start: number, end: number): string {
  const length = end - start;
  if (length > SHORT_TEXT_BYTES_MAX) return bytes.toString('utf8', start, end);
  let hash = 0;
  for (let at = start; at < end; at++) hash = (Math.imul(hash, 31) + (bytes[at] as number)) | 0;
  const slot = hash & (RECENT_SLOTS - 1);
  const kept = slot * (1 + SHORT_TEXT_BYTES_MAX) + 1;
  let same = 0;
  while (same < length && bytes[start + same] === RECENT_BYTES[kept + same]) same++;
  if (same < length || RECENT_BYTES[kept - 1] !== length) {
    RECENT_BYTES[kept - 1] = length;
    for (; same < length; same++) RECENT_BYTES[kept + same] = bytes[start + same] as number;
    RECENT_TEXTS[slot] = bytes.toString('utf8', start, end);
  }
  return RECENT_TEXTS[slot] as string;
}

export function readValue(bytes: Buffer, type: Type, at: number): Value {
  switch (type) {
    case Type.string:
      return readText(bytes, at + 4, at + 3 + int32At(bytes, at));
    case Type.int:
      return int32At(bytes, at);
    case Type.object:
      return Doc.read(bytes, at);
    case Type.array:
      return readArray(bytes, at);
    case Type.double:
      return new Double(bytes.readDoubleLE(at));
    case Type.long:
      return bytes.readBigInt64LE(at);
    case Type.bool:
      return bytes[at] === 1;
    case Type.null:
      return null;
    case Type.objectId:
      return new ObjectId(bytes.subarray(at, at + 12));
    case Type.date:
      return new DateTime(bytes.readBigInt64LE(at));
    case Type.timestamp:
      return new Timestamp(int32At(bytes, at + 4) >>> 0, int32At(bytes, at) >>> 0);
    case Type.binData:
      return new Binary(bytes[at + 4] as number, bytes.subarray(at + 5, at + 5 + int32At(bytes, at)));
    case Type.decimal:
      return new Decimal(bytes.subarray(at, at + 16));
    case Type.regex: {
      const flagsAt = terminatorAt(bytes, at) + 1;
      return new Regex(readText(bytes, at, flagsAt - 1), readText(bytes, flagsAt, terminatorAt(bytes, flagsAt)));
    }
    case Type.minKey:
      return MIN_KEY;
    case Type.maxKey:
      return MAX_KEY;
    case Type.undefined:
      return UNDEFINED;
    default:
      return new Opaque(type, bytes.subarray(at, at + valueLength(bytes, type, at)));
  }
}
