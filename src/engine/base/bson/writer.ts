import assert from 'node:assert';
import { CommandError } from '../errors.js';
import { INTERMEDIATE_BYTES_MAX } from '../limits.js';
import { isArray, Type, typeOf, type Value } from './value.js';

/** Below this length a loop beats a call into the runtime. */
const SHORT_BYTES_MAX = 40;
/** The same for a loop that copies four bytes at a time. */
const WORDWISE_BYTES_MAX = 320;

/** That loop needs a view of each buffer, which costs as much as a copy, so it is for large buffers alone. */
const WORDWISE_CAPACITY_MIN = 16 * 1024;
const ZERO_DIGIT = 0x30;

const lastSource: { bytes: Buffer | undefined; view: DataView | undefined } = { bytes: undefined, view: undefined };

const viewOf = (bytes: Buffer): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

/** A view of the buffer, if it is the one that was copied from last. */
function repeatedView(source: Buffer): DataView | undefined {
  if (source === lastSource.bytes) lastSource.view ??= viewOf(source);
  else {
    lastSource.bytes = source;
    lastSource.view = undefined;
  }
  return lastSource.view;
}

/** Writes BSON into one growing buffer. */
export class BsonWriter {
  #bytes: Buffer;
  #view: DataView | undefined;
  #length = 0;

  constructor(
    capacity = 256,
    private readonly bytesMax = INTERMEDIATE_BYTES_MAX,
  ) {
    this.#bytes = Buffer.allocUnsafe(capacity);
  }

  get length(): number {
    return this.#length;
  }

  /** What has been written, and the room after it. */
  get buffer(): Buffer {
    return this.#bytes;
  }

  finish(): Buffer {
    return this.#length === this.#bytes.length ? this.#bytes : this.#bytes.subarray(0, this.#length);
  }

  /** Opens a document or an array. The result goes to `end`. */
  begin(): number {
    return this.#reserve(4);
  }

  end(start: number): void {
    this.byte(0);
    this.setInt32(start, this.#length - start);
  }

  element(name: string, value: Value): void {
    this.header(typeOf(value), name);
    this.value(value);
  }

  /** The part of an element that precedes its value. */
  header(type: Type, name: string): void {
    this.byte(type);
    this.#text(name);
  }

  value(value: Value): void {
    if (typeof value === 'string') {
      const start = this.#reserve(4);
      this.#text(value);
      this.setInt32(start, this.#length - start - 4);
    } else if (typeof value === 'number') {
      assert((value | 0) === value, 'a bare number is an int32');
      this.int32(value);
    } else if (typeof value === 'bigint') this.#int64(value);
    else if (typeof value === 'boolean') this.byte(value ? 1 : 0);
    else if (isArray(value)) {
      const start = this.begin();
      for (let index = 0; index < value.length; index++) this.#item(index, value[index] as Value);
      this.end(start);
    } else if (value !== null) this.#boxed(value);
  }

  byte(byte: number): void {
    const at = this.#reserve(1);
    this.#bytes[at] = byte;
  }

  int32(value: number): void {
    this.setInt32(this.#reserve(4), value);
  }

  float64(value: number): void {
    const at = this.#reserve(8);
    this.#bytes.writeDoubleLE(value, at);
  }

  setInt32(at: number, value: number): void {
    const bytes = this.#bytes;
    bytes[at] = value;
    bytes[at + 1] = value >>> 8;
    bytes[at + 2] = value >>> 16;
    bytes[at + 3] = value >>> 24;
  }

  raw(source: Buffer, start = 0, end = source.length): void {
    const length = end - start;
    let at = this.#reserve(length);
    const bytes = this.#bytes;
    const view = length <= WORDWISE_BYTES_MAX && bytes.length >= WORDWISE_CAPACITY_MIN && repeatedView(source);
    let from = start;
    if (view) {
      this.#view ??= viewOf(bytes);
      for (const own = this.#view; from + 4 <= end; from += 4, at += 4)
        own.setInt32(at, view.getInt32(from, true), true);
    }
    if (end - from <= SHORT_BYTES_MAX) while (from < end) bytes[at++] = source[from++] as number;
    else if (length === source.length) bytes.set(source, at);
    else bytes.set(new Uint8Array(source.buffer, source.byteOffset + start, length), at);
  }

  /** An array's element, whose name is its index. */
  #item(index: number, value: Value): void {
    let digitCount = 1;
    for (let bound = 10; bound <= index; bound *= 10) digitCount++;
    const start = this.#reserve(digitCount + 2);
    const bytes = this.#bytes;
    bytes[start] = typeOf(value);
    for (let at = start + digitCount, rest = index; at > start; at--, rest = (rest / 10) | 0)
      bytes[at] = ZERO_DIGIT + (rest % 10);
    bytes[start + digitCount + 1] = 0;
    this.value(value);
  }

  #boxed(value: Extract<Value, { type: Type }>): void {
    switch (value.type) {
      case Type.object:
        value.writeTo(this);
        break;
      case Type.double:
        this.float64(value.value);
        break;
      case Type.date:
        this.#int64(value.millis);
        break;
      case Type.timestamp:
        this.int32(value.increment);
        this.int32(value.seconds);
        break;
      case Type.binData:
        this.int32(value.bytes.length);
        this.byte(value.subtype);
        this.raw(value.bytes);
        break;
      case Type.regex:
        this.#text(value.pattern);
        this.#text(value.flags);
        break;
      default:
        this.raw(value.bytes);
    }
  }

  #int64(value: bigint): void {
    const at = this.#reserve(8);
    this.#bytes.writeBigInt64LE(value, at);
  }

  /** UTF-8, then a zero. */
  #text(text: string): void {
    if (text.length > SHORT_BYTES_MAX || !this.#ascii(text)) {
      const at = this.#reserve(Buffer.byteLength(text));
      this.#bytes.write(text, at);
    }
    this.byte(0);
  }

  #ascii(text: string): boolean {
    const start = this.#reserve(text.length);
    const bytes = this.#bytes;
    for (let index = 0; index < text.length; index++) {
      const unit = text.charCodeAt(index);
      if (unit > 0x7f) {
        this.#length = start;
        return false;
      }
      bytes[start + index] = unit;
    }
    return true;
  }

  #reserve(count: number): number {
    const at = this.#length;
    if (at + count > this.#bytes.length) this.#grow(at + count);
    this.#length = at + count;
    return at;
  }

  #grow(needed: number): void {
    if (needed > this.bytesMax) {
      throw new CommandError('BSONObjectTooLarge', `a document may not grow past ${this.bytesMax} bytes`);
    }
    const grown = Buffer.allocUnsafe(Math.min(2 * needed, this.bytesMax));
    this.#bytes.copy(grown, 0, 0, this.#length);
    this.#bytes = grown;
    this.#view = undefined;
  }
}
