import { Decimal128 } from 'mongodb';
import { int32At } from '../../engine/base/bson/layout.js';
import { Type } from '../../engine/base/bson/value.js';
import { printable } from '../output/terminal.js';
import { pastName, pastValue, type RawValue } from './raw.js';
import { codeOf } from './scanner.js';
import { WRAPPERS } from './wrappers.js';

const QUOTE = codeOf('"');
const COMMA = codeOf(',');
const COLON = codeOf(':');
const DOLLAR = codeOf('$');
const ZERO = codeOf('0');
const MINUS = codeOf('-');
const POINT = codeOf('.');
/** For each byte, its two hex digits as a big-endian uint16. */
const HEX_PAIRS = Uint16Array.from({ length: 256 }, (_, byte) =>
  Buffer.from(byte.toString(16).padStart(2, '0')).readUInt16BE(),
);

/** 1 for the bytes that stand for themselves inside a JSON string. */
const IS_PLAIN = Uint8Array.from({ length: 256 }, (_, byte) => Number(/[ !#-[\]-~]/.test(String.fromCharCode(byte))));

/** From À to the end of Hebrew, where there is nothing to escape. */
const isTwoByteLetter = (lead: number, next: number): boolean => lead >= 0xc3 && lead <= 0xd7 && (next & 0xc0) === 0x80;

/** `IS_PLAIN` for four bytes: one that is not ASCII, a control, DEL, `"` or `\\` sets a top bit in one of these terms. */
const isPlainWord = (word: number): boolean =>
  ((word |
    (word - 0x20202020) |
    (word + 0x01010101) |
    ((word ^ 0x22222222) - 0x01010101) |
    ((word ^ 0x5c5c5c5c) - 0x01010101)) &
    0x80808080) ===
  0;

const viewOf = (bytes: Buffer): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

const DAY_MS = 86_400_000;
/** Extended JSON writes a date as text from 1970 to the end of 9999. */
const TEXT_DATE_MS_MAX = Date.UTC(10_000, 0) - 1;

const SHORT_NAME_BYTES_MAX = 64;
/** More than a short name and any value take, with their punctuation, apart from the strings in the value. */
const SCALAR_BYTES_MAX = SHORT_NAME_BYTES_MAX + 128;
/** Below this, a number of hundredths is an int32. */
const HUNDREDTHS_MAX = 2 ** 31;

/**
 * Turns BSON bytes into Extended JSON bytes that read back as the same BSON.
 *
 * An int32, and a double with a fraction, are plain numbers, since every reader gives those their type back. The
 * other numbers are wrapped. Whatever a terminal would obey is escaped.
 */
export class JsonWriter {
  #out: Buffer;
  #target: DataView;
  /** Of all the memory that the value being written lies in, which the values of one reply share, and its offset there. */
  #source: DataView = viewOf(Buffer.alloc(0));
  #sourceBytes: Buffer | undefined;
  #sourceMemory: ArrayBufferLike | undefined;
  #sourceOffset = 0;
  #length = 0;
  /** The text of each day seen so far. `toISOString` alone would cost as much as the rest of an event. */
  readonly #days = new Map<number, string>();

  constructor(expectedBytes: number) {
    this.#out = Buffer.allocUnsafe(expectedBytes + SCALAR_BYTES_MAX);
    this.#target = viewOf(this.#out);
  }

  get written(): Buffer {
    return this.#out.subarray(0, this.#length);
  }

  write(type: number, bytes: Buffer, ending = ''): void {
    this.#readFrom(bytes);
    this.#value(bytes, type, 0);
    this.#ascii(ending);
  }

  /** Writes a few ASCII characters between values. */
  punctuate(text: string): void {
    this.#reserve(0);
    this.#ascii(text);
  }

  /** Writes the value at `at` after its length as a big-endian int32, which counts the ASCII prefix between them. */
  writeSized(type: number, bytes: Buffer, at: number, prefix = ''): void {
    this.#reserve(0);
    const start = this.#length;
    this.#length += 4;
    this.punctuate(prefix);
    this.#readFrom(bytes);
    this.#value(bytes, type, at);
    this.#target.setInt32(start, this.#length - start - 4);
  }

  #readFrom(bytes: Buffer): void {
    if (bytes === this.#sourceBytes) return;
    this.#sourceBytes = bytes;
    this.#sourceOffset = bytes.byteOffset;
    const memory = bytes.buffer;
    if (memory === this.#sourceMemory) return;
    this.#sourceMemory = memory;
    this.#source = new DataView(memory);
  }

  /** Returns the offset past the value. */
  #value(bytes: Buffer, type: number, at: number): number {
    switch (type) {
      case Type.string:
        return this.#sizedString(bytes, at);
      case Type.object:
      case Type.array:
        return this.#fields(bytes, at, type === Type.object);
      case Type.int:
        this.#integer(int32At(bytes, at));
        return at + 4;
      case Type.double:
        this.#double(this.#source.getFloat64(this.#sourceOffset + at, true));
        return at + 8;
      case Type.bool:
        this.#ascii(bytes[at] ? 'true' : 'false');
        return at + 1;
      case Type.null:
        this.#ascii('null');
        return at;
      case Type.objectId:
        return this.#objectId(bytes, at);
      case Type.date:
        this.#date(bytes, at);
        return at + 8;
      case Type.timestamp:
        this.#ascii('{"$timestamp":{"t":');
        this.#integer(int32At(bytes, at + 4) >>> 0);
        this.#ascii(',"i":');
        this.#integer(int32At(bytes, at) >>> 0);
        this.#ascii('}}');
        return at + 8;
      case Type.long:
        this.#wrapped('{"$numberLong":"', String(bytes.readBigInt64LE(at)));
        return at + 8;
      default:
        this.#uncommon(bytes, type, at);
        return pastValue(bytes, type, at);
    }
  }

  #uncommon(bytes: Buffer, type: number, at: number): void {
    const end = pastValue(bytes, type, at);
    switch (type) {
      case Type.binData: {
        const subtype = bytes.toString('hex', at + 4, at + 5);
        // The old binary subtype repeats its length before its content.
        const base64 = bytes.toString('base64', at + (subtype === '02' ? 9 : 5), end);
        this.#text(`{"$binary":{"base64":"${base64}","subType":"${subtype}"}`);
        break;
      }
      case Type.decimal:
        this.#ascii(`{"$numberDecimal":"${new Decimal128(bytes.subarray(at, end))}"`);
        break;
      case Type.regex: {
        const options = pastName(bytes, at);
        this.#ascii('{"$regularExpression":{"pattern":');
        this.#string(bytes, at, options - 1);
        this.#ascii(',"options":');
        this.#string(bytes, options, end - 1);
        this.#ascii('}');
        break;
      }
      case Type.javascript:
      case Type.symbol:
        this.#ascii(type === Type.javascript ? '{"$code":' : '{"$symbol":');
        this.#sizedString(bytes, at);
        break;
      case Type.javascriptWithScope: {
        this.#ascii('{"$code":');
        const scope = this.#sizedString(bytes, at + 4);
        this.#ascii(',"$scope":');
        this.#fields(bytes, scope, true);
        break;
      }
      case Type.dbPointer: {
        this.#ascii('{"$dbPointer":{"$ref":');
        const id = this.#sizedString(bytes, at);
        this.#ascii(',"$id":');
        this.#objectId(bytes, id);
        this.#ascii('}');
        break;
      }
      case Type.undefined:
        this.#ascii('{"$undefined":true');
        break;
      default:
        this.#ascii(type === Type.minKey ? '{"$minKey":1' : '{"$maxKey":1');
    }
    this.#ascii('}');
  }

  #fields(bytes: Buffer, start: number, isNamed: boolean): number {
    this.#reserve(0);
    this.#ascii(isNamed ? '{' : '[');
    let at = start + 4;
    for (let type = bytes[at]; type; type = bytes[at]) {
      if (at > start + 4) this.#out[this.#length++] = COMMA;
      const valueAt = isNamed ? this.#name(bytes, at + 1, at === start + 4) : pastName(bytes, at + 1);
      at = this.#value(bytes, type, valueAt);
      this.#reserve(0);
    }
    this.#ascii(isNamed ? '}' : ']');
    return at + 1;
  }

  /** Writes a name and its colon, and returns the offset past the name. A short and plain one is copied as it is scanned. */
  #name(bytes: Buffer, start: number, isFirst: boolean): number {
    const out = this.#out;
    const scanEnd = start + SHORT_NAME_BYTES_MAX;
    const shift = this.#length + 1 - start;
    let at = start + this.#copyPlainWords(start, Math.min(scanEnd, bytes.length), this.#length + 1);
    for (let byte = bytes[at] as number; IS_PLAIN[byte] === 1 && at < scanEnd; byte = bytes[++at] as number) {
      out[at + shift] = byte;
    }
    if (bytes[at] !== 0 || bytes[start] === DOLLAR) return this.#unusualName(bytes, start, isFirst);
    out[this.#length] = QUOTE;
    out[at + shift] = QUOTE;
    out[at + shift + 1] = COLON;
    this.#length = at + shift + 2;
    return at + 1;
  }

  /** A document that only looks like a wrapper has its `$` escaped, which tells `Transcoder` to leave it a document. */
  #unusualName(bytes: Buffer, start: number, isFirst: boolean): number {
    const past = pastName(bytes, start);
    const name = isFirst && bytes[start] === DOLLAR ? bytes.toString('utf8', start, past - 1) : '';
    if (WRAPPERS.has(name)) this.#ascii(`"\\u0024${name.slice(1)}"`);
    else this.#string(bytes, start, past - 1);
    this.#ascii(':');
    return past;
  }

  #sizedString(bytes: Buffer, at: number): number {
    const end = at + 4 + int32At(bytes, at);
    this.#string(bytes, at + 4, end - 1);
    return end;
  }

  #string(bytes: Buffer, start: number, end: number): void {
    this.#reserve(end - start);
    const out = this.#out;
    let length = this.#length;
    out[length++] = QUOTE;
    const copied = this.#copyPlainWords(start, end, length);
    length += copied;
    for (let at = start + copied; at < end; at++) {
      const byte = bytes[at] as number;
      out[length++] = byte;
      if (IS_PLAIN[byte] === 1) continue;
      if (!isTwoByteLetter(byte, bytes[at + 1] as number)) {
        this.#text(printable(JSON.stringify(bytes.toString('utf8', start, end))));
        return;
      }
      out[length++] = bytes[++at] as number;
    }
    out[length++] = QUOTE;
    this.#length = length;
  }

  /** Copies four bytes at a time for as long as none needs a closer look. Returns how many it copied. */
  #copyPlainWords(start: number, end: number, to: number): number {
    const source = this.#source;
    const target = this.#target;
    const from = this.#sourceOffset + start;
    let copied = 0;
    for (; start + copied + 4 <= end; copied += 4) {
      const word = source.getInt32(from + copied, true);
      if (!isPlainWord(word)) break;
      target.setInt32(to + copied, word, true);
    }
    return copied;
  }

  /** For an int32 or a uint32. */
  #integer(value: number): void {
    if (value < 0) this.#out[this.#length++] = MINUS;
    const size = Math.abs(value) >>> 0;
    let width = 1;
    for (let bound = 10; size >= bound; bound *= 10) width++;
    this.#digits(size, width, '');
  }

  #double(value: number): void {
    const hundredths = Math.round(Math.abs(value) * 100);
    if (!Number.isFinite(value) || Number.isInteger(value)) {
      this.#wrapped('{"$numberDouble":"', Object.is(value, -0) ? '-0.0' : String(value).replace(/^-?\d+$/, '$&.0'));
    } else if (hundredths < HUNDREDTHS_MAX && hundredths / 100 === Math.abs(value)) {
      // Most doubles are amounts of money. These are the digits that `String` would give, at a fraction of its cost.
      if (value < 0) this.#out[this.#length++] = MINUS;
      this.#integer((hundredths / 100) | 0);
      this.#out[this.#length++] = POINT;
      this.#digits((hundredths | 0) % 100, 2, '');
      if (this.#out[this.#length - 1] === ZERO) this.#length--;
    } else this.#ascii(String(value));
  }

  #date(bytes: Buffer, at: number): void {
    const ms = int32At(bytes, at + 4) * 2 ** 32 + (int32At(bytes, at) >>> 0);
    if (ms < 0 || ms > TEXT_DATE_MS_MAX) {
      this.#ascii(`{"$date":{"$numberLong":"${bytes.readBigInt64LE(at)}"}}`);
      return;
    }
    const day = Math.floor(ms / DAY_MS);
    let opening = this.#days.get(day);
    if (!opening) {
      opening = `{"$date":"${new Date(ms).toISOString().slice(0, 11)}`;
      this.#days.set(day, opening);
    }
    const time = (ms - day * DAY_MS) | 0;
    this.#ascii(opening);
    this.#digits(time / 3_600_000, 2, ':');
    this.#digits(((time / 60_000) | 0) % 60, 2, ':');
    this.#digits(((time / 1000) | 0) % 60, 2, '.');
    this.#digits(time % 1000, 3, 'Z"}');
  }

  #digits(amount: number, width: number, suffix: string): void {
    for (let rest = amount >>> 0, place = width - 1; place >= 0; place--, rest = (rest / 10) >>> 0) {
      this.#out[this.#length + place] = ZERO + (rest % 10);
    }
    this.#length += width;
    this.#ascii(suffix);
  }

  #objectId(bytes: Buffer, start: number): number {
    this.#ascii('{"$oid":"');
    for (let at = 0; at < 12; at++) {
      this.#target.setUint16(this.#length + 2 * at, HEX_PAIRS[bytes[start + at] as number] as number);
    }
    this.#length += 24;
    this.#ascii('"}');
    return start + 12;
  }

  #wrapped(opening: string, content: string): void {
    this.#ascii(opening);
    this.#ascii(content);
    this.#ascii('"}');
  }

  /** For short text, which the room that `#reserve` leaves always holds. */
  #ascii(text: string): void {
    const out = this.#out;
    let length = this.#length;
    for (let i = 0; i < text.length; i++) out[length++] = text.charCodeAt(i);
    this.#length = length;
  }

  #text(text: string): void {
    this.#reserve(3 * text.length);
    this.#length += this.#out.write(text, this.#length);
  }

  /** Makes room for this many bytes and one scalar after them. */
  #reserve(bytes: number): void {
    const needed = this.#length + bytes + SCALAR_BYTES_MAX;
    if (needed <= this.#out.length) return;
    const larger = Buffer.allocUnsafe(2 * needed);
    this.#out.copy(larger, 0, 0, this.#length);
    this.#out = larger;
    this.#target = viewOf(larger);
  }
}

/** One line of Extended JSON for each document. */
export function toJsonLines(documents: readonly Buffer[]): Buffer {
  const writer = new JsonWriter(2 * documents.reduce((bytes, document) => bytes + document.length, 0));
  for (const document of documents) writer.write(Type.object, document, '\n');
  return writer.written;
}

/** One JSON array of the documents. */
export function toJsonArray(documents: readonly Buffer[]): Buffer {
  const writer = new JsonWriter(2 * documents.reduce((bytes, document) => bytes + document.length, 0));
  writer.punctuate('[');
  for (const [at, document] of documents.entries()) {
    writer.write(Type.object, document, at < documents.length - 1 ? ',' : '');
  }
  writer.punctuate(']');
  return writer.written;
}

export function toJson({ type, bytes }: RawValue): string {
  const writer = new JsonWriter(2 * bytes.length);
  writer.write(type, bytes);
  return writer.written.toString();
}
