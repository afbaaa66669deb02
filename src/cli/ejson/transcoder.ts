import { isUtf8 } from 'node:buffer';
import { BSONRegExp } from 'mongodb';
import { Type } from '../../engine/base/bson/value.js';
import { asDocument, documentFrom, fieldsOf, type RawValue } from './raw.js';
import { codeOf, Scanner, TOKEN_BYTES_MAX } from './scanner.js';
import { rawOf } from './values.js';
import { COMPANIONS, CONSTRUCTORS, WRAPPERS } from './wrappers.js';

const [QUOTE, APOSTROPHE, BACKSLASH, DOLLAR] = [codeOf('"'), codeOf("'"), codeOf('\\'), codeOf('$')];
const [OPEN_BRACE, CLOSE_BRACE, OPEN_BRACKET, CLOSE_BRACKET] = [codeOf('{'), codeOf('}'), codeOf('['), codeOf(']')];
const [COMMA, COLON, SLASH, SPACE] = [codeOf(','), codeOf(':'), codeOf('/'), codeOf(' ')];
const [MINUS, POINT, ZERO, NINE] = [codeOf('-'), codeOf('.'), codeOf('0'), codeOf('9')];

/** Deeper than any command that a node accepts. */
const DEPTH_MAX = 200;
/** Values share buffers of this size, because allocating one for each document would cost more than reading it. */
const SLAB_BYTES = 64 * 1024;
/** More than a type, an array index, a length or a number takes. */
const SCALAR_BYTES_MAX = 32;
/** Up to this many names are checked for repeats by comparing every pair of hashes. */
const PAIRWISE_NAMES_MAX = 32;
/** A double holds this many digits exactly, so dividing them by a power of ten rounds as parsing would. */
const EXACT_DIGITS_MAX = 15;
const POWERS_OF_TEN = Array.from({ length: EXACT_DIGITS_MAX + 1 }, (_, power) => Number(`1e${power}`));

const NUMBER = /^(?:-?(?:(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|Infinity)|NaN)/;
const REGEX = /^\/(?:[^/\\[\r\n]|\\.|\[(?:[^\]\\\r\n]|\\.)*\])+\/[a-z]*/;
const NAME = /^[\p{L}\p{N}_$.]+/u;
const CONSTANTS = [true, false, null].map((value) => ({ word: Buffer.from(String(value)), value: rawOf(value) }));

/**
 * Turns Extended JSON into BSON, with no JavaScript object between them. It also reads what is typed in mongosh: bare
 * names, single quotes, comments and `ObjectId('…')`. `JSON.parse` will not do, because it rounds long integers and
 * reorders numeric field names.
 *
 * Each private method that reads a value appends its bytes and returns its type.
 */
export class Transcoder {
  #scanner = new Scanner(Buffer.alloc(0));
  #out = Buffer.allocUnsafe(SCALAR_BYTES_MAX);
  /** Where the value being read begins. Offsets into it are relative to this, so that it can move to a larger buffer. */
  #base = 0;
  #end = 0;
  /** A hash of each name in the documents that are open. */
  readonly #nameHashes: number[] = [];

  constructor(private readonly depthMax = DEPTH_MAX) {}

  /** Reads the next value. Its bytes stay valid for good. */
  value(scanner: Scanner): RawValue {
    this.#scanner = scanner;
    this.#base = this.#end;
    this.#nameHashes.length = 0;
    const type = this.#value(0);
    return { type, bytes: this.#out.subarray(this.#base, this.#end) };
  }

  #value(depth: number): number {
    if (depth > this.depthMax) throw this.#scanner.problem(`More than ${this.depthMax} levels of nesting`);
    this.#reserve(0);
    const byte = this.#scanner.peek();
    if (byte === QUOTE || byte === APOSTROPHE) {
      const start = this.#open();
      this.#text();
      this.#setInt32(this.#base + start, this.#end - this.#base - start - 4);
      return Type.string;
    }
    if (byte === OPEN_BRACE) return this.#document(depth);
    if (byte === OPEN_BRACKET) return this.#array(depth, CLOSE_BRACKET);
    if (byte === MINUS || (byte >= ZERO && byte <= NINE)) return this.#shortNumber() ?? this.#number();
    return byte === SLASH ? this.#regex() : (this.#constant() ?? this.#constructed(depth));
  }

  #document(depth: number): number {
    const scanner = this.#scanner;
    const start = this.#open();
    const firstHash = this.#nameHashes.length;
    scanner.at++;
    // A name whose `$` is escaped belongs to a document, and not to a wrapper.
    const mayWrap = scanner.peek() === DOLLAR || scanner.bytes[scanner.at + 1] === DOLLAR;
    while (!scanner.skip(CLOSE_BRACE)) {
      const typeAt = this.#end++ - this.#base;
      this.#name();
      if (!scanner.skip(COLON)) throw scanner.expected('":"');
      this.#element(typeAt, depth, CLOSE_BRACE);
    }
    this.#close(start);
    this.#checkNames(start, firstHash);
    return mayWrap ? this.#unwrapDocument(start) : Type.object;
  }

  #array(depth: number, closing: number): number {
    const start = this.#open();
    this.#scanner.at++;
    for (let index = 0; !this.#scanner.skip(closing); index++) {
      const typeAt = this.#end++ - this.#base;
      const name = String(index);
      for (let at = 0; at < name.length; at++) this.#out[this.#end++] = name.charCodeAt(at);
      this.#out[this.#end++] = 0;
      this.#element(typeAt, depth, closing);
    }
    this.#close(start);
    return Type.array;
  }

  /** Reads the value of an element whose name is written, and the comma after it. */
  #element(typeAt: number, depth: number, closing: number): void {
    const scanner = this.#scanner;
    const type = this.#value(depth + 1);
    this.#out[this.#base + typeAt] = type;
    this.#reserve(0);
    if (!scanner.skip(COMMA) && scanner.peek() !== closing) {
      throw scanner.expected(`"," or "${String.fromCharCode(closing)}"`);
    }
  }

  #name(): void {
    const scanner = this.#scanner;
    const start = this.#end - this.#base;
    const first = scanner.peek();
    if (first === QUOTE || first === APOSTROPHE) this.#text();
    else {
      const name = scanner.take(NAME);
      if (name === undefined) throw scanner.expected('a field name');
      this.#append(Buffer.from(`${name}\0`));
    }
    let hash = 0;
    const out = this.#out;
    for (let at = this.#base + start, end = this.#end - 1; at < end; at++) {
      const byte = out[at] as number;
      if (byte === 0) throw scanner.problem('A field name cannot hold \\u0000');
      hash = (Math.imul(hash, 31) + byte) & 0xffffff;
    }
    this.#nameHashes.push(hash);
  }

  #checkNames(start: number, firstHash: number): void {
    const hashes = this.#nameHashes;
    let mayRepeat = hashes.length - firstHash > PAIRWISE_NAMES_MAX;
    while (hashes.length > firstHash) {
      const hash = hashes.pop();
      for (let at = firstHash; !mayRepeat && at < hashes.length; at++) mayRepeat = hashes[at] === hash;
    }
    if (!mayRepeat) return;
    const names = new Set<string>();
    for (const { name } of fieldsOf(this.#writtenSince(start))) {
      if (names.has(name)) throw this.#scanner.problem(`The field "${name}" is given twice`);
      names.add(name);
    }
  }

  /** Appends the content of a quoted string, and a zero. */
  #text(): void {
    const scanner = this.#scanner;
    const { bytes } = scanner;
    const quote = bytes[scanner.at];
    const start = scanner.at + 1;
    let end = start;
    let allBits = 0;
    let hasEscapes = false;
    for (; end < bytes.length; end++) {
      const byte = bytes[end] as number;
      if (byte === quote || byte < SPACE) break;
      allBits |= byte;
      if (byte !== BACKSLASH) continue;
      hasEscapes = true;
      end++;
    }
    scanner.at = Math.min(end, bytes.length);
    if (bytes[end] !== quote) {
      throw scanner.problem('A string is not closed, or holds a line break or a tab that is not escaped');
    }
    if (allBits > 0x7f && !isUtf8(bytes.subarray(start, end))) throw scanner.problem('The text is not UTF-8');
    this.#reserve(end - start);
    const out = this.#out;
    let to = this.#end;
    if (hasEscapes) to += out.write(this.#unescape(bytes.toString('utf8', start, end)), to);
    else if (end - start > 64) to += bytes.copy(out, to, start, end);
    else for (let at = start; at < end; at++) out[to++] = bytes[at] as number;
    out[to] = 0;
    this.#end = to + 1;
    scanner.at++;
  }

  #unescape(content: string): string {
    const asJson = (match: string): string => (match === '"' ? '\\"' : match === "\\'" ? "'" : match);
    return this.#checked('string', () => {
      const text: string = JSON.parse(`"${content.replace(/\\.|"/g, asJson)}"`);
      if (/\p{Surrogate}/u.test(text)) throw new Error('it has half of a surrogate pair, which UTF-8 cannot hold');
      return text;
    });
  }

  /** Reads the usual number, which has few digits and no exponent, without making a string. Leaves any other. */
  #shortNumber(): number | undefined {
    const scanner = this.#scanner;
    const { bytes } = scanner;
    const sign = bytes[scanner.at] === MINUS ? -1 : 1;
    const start = scanner.at + (sign < 0 ? 1 : 0);
    let at = start;
    let point = -1;
    let digits = 0;
    for (; at < bytes.length; at++) {
      const byte = bytes[at] as number;
      if (byte >= ZERO && byte <= NINE) digits = digits * 10 + (byte - ZERO);
      else if (byte === POINT && point < 0) point = at;
      else if ((byte | 0x20) === codeOf('e')) return undefined;
      else break;
    }
    const wholeDigits = (point < 0 ? at : point) - start;
    const isMalformed = wholeDigits === 0 || point === at - 1 || (wholeDigits > 1 && bytes[start] === ZERO);
    if (isMalformed || at - start > EXACT_DIGITS_MAX) return undefined;
    scanner.at = at;
    if (point < 0) return this.#integer(sign * digits);
    return this.#double((sign * digits) / (POWERS_OF_TEN[at - point - 1] as number));
  }

  #number(): number {
    const text = this.#scanner.take(NUMBER);
    if (text === undefined) throw this.#scanner.expected('a number');
    const value = Number(text);
    if (!Number.isFinite(value) && /\d/.test(text)) throw this.#scanner.problem(`${text} is too large for a double`);
    if (!/^-?\d+$/.test(text)) return this.#double(value);
    if (Number.isSafeInteger(value)) return this.#integer(value);
    const integer = BigInt(text);
    return BigInt.asIntN(64, integer) === integer ? this.#long(integer) : this.#double(value);
  }

  #integer(value: number): number {
    if (Object.is(value, -0)) return this.#double(value);
    if ((value | 0) !== value) return this.#long(BigInt(value));
    this.#setInt32(this.#end, value);
    this.#end += 4;
    return Type.int;
  }

  #long(value: bigint): number {
    this.#end = this.#out.writeBigInt64LE(value, this.#end);
    return Type.long;
  }

  #double(value: number): number {
    this.#end = this.#out.writeDoubleLE(value, this.#end);
    return Type.double;
  }

  #regex(): number {
    const text = this.#scanner.take(REGEX, TOKEN_BYTES_MAX);
    if (text === undefined) throw this.#scanner.expected('a regular expression');
    const slash = text.lastIndexOf('/');
    const make = () => rawOf(new BSONRegExp(text.slice(1, slash), text.slice(slash + 1)));
    return this.#appendValue(this.#checked('regular expression', make));
  }

  #constant(): number | undefined {
    const scanner = this.#scanner;
    for (const { word, value } of CONSTANTS) {
      let length = 0;
      while (length < word.length && scanner.bytes[scanner.at + length] === word[length]) length++;
      if (length < word.length) continue;
      scanner.at += length;
      return this.#appendValue(value);
    }
    return undefined;
  }

  /** A constructor of mongosh, or a number that begins with a letter. */
  #constructed(depth: number): number {
    const scanner = this.#scanner;
    const nameAt = scanner.at;
    const name = scanner.take(/^(new +)?\w+/)?.replace(/^new +/, '') ?? '';
    const wrapper = CONSTRUCTORS.get(name);
    if (!wrapper) {
      scanner.at = nameAt;
      if (name === 'NaN' || name === 'Infinity') return this.#number();
      throw scanner.expected('a value (text goes in straight quotes)');
    }
    const start = this.#end - this.#base;
    const hasArguments = scanner.peek() === codeOf('(');
    if (hasArguments) this.#array(depth, codeOf(')'));
    const [t, i] = hasArguments ? fieldsOf(this.#writtenSince(start)) : [];
    if (!t && !name.endsWith('Key')) throw scanner.problem(`${name} needs a value`);
    const content = t && i ? documentFrom(Object.entries({ t, i })) : (t ?? rawOf(1));
    return this.#replaceWithUnwrapped(start, wrapper, content, undefined);
  }

  #unwrapDocument(start: number): number {
    const [first, second, third] = fieldsOf(this.#writtenSince(start));
    if (!first || !WRAPPERS.has(first.name)) return Type.object;
    if (third || (second && second.name !== COMPANIONS.get(first.name))) {
      throw this.#scanner.problem(`${first.name} takes no other field beside it`);
    }
    return this.#replaceWithUnwrapped(start, first.name, first, second);
  }

  #replaceWithUnwrapped(start: number, wrapper: string, content: RawValue, companion: RawValue | undefined): number {
    const value = this.#checked(wrapper, () => WRAPPERS.get(wrapper)?.(content, companion) as RawValue);
    this.#end = this.#base + start;
    return this.#appendValue(value);
  }

  #checked<Value>(kind: string, make: () => Value): Value {
    try {
      return make();
    } catch (error) {
      throw this.#scanner.problem(`Bad ${kind} (${(error as Error).message})`);
    }
  }

  #writtenSince(start: number): RawValue {
    return asDocument(this.#out.subarray(this.#base + start, this.#end));
  }

  /** Leaves room for a length, and returns its offset. */
  #open(): number {
    this.#end += 4;
    return this.#end - 4 - this.#base;
  }

  #close(start: number): void {
    this.#out[this.#end++] = 0;
    this.#setInt32(this.#base + start, this.#end - this.#base - start);
  }

  #setInt32(at: number, value: number): void {
    const out = this.#out;
    out[at] = value;
    out[at + 1] = value >>> 8;
    out[at + 2] = value >>> 16;
    out[at + 3] = value >>> 24;
  }

  #appendValue({ type, bytes }: RawValue): number {
    this.#append(bytes);
    return type;
  }

  #append(bytes: Buffer): void {
    this.#reserve(bytes.length);
    this.#out.set(bytes, this.#end);
    this.#end += bytes.length;
  }

  /** Makes room for this many bytes and one scalar after them. */
  #reserve(bytes: number): void {
    if (this.#end + bytes + SCALAR_BYTES_MAX <= this.#out.length) return;
    const written = this.#end - this.#base;
    const larger = Buffer.allocUnsafe(Math.max(SLAB_BYTES, 2 * (written + bytes + SCALAR_BYTES_MAX)));
    this.#out.copy(larger, 0, this.#base, this.#end);
    this.#out = larger;
    this.#base = 0;
    this.#end = written;
  }
}
