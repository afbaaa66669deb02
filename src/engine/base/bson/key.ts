import type { Collation } from './collation.js';
import type { Doc } from './document.js';
import { numberKey } from './number-key.js';
import { Rank, rankOf, scopeOf, textOf } from './order.js';
import { isArray, Type, type Value } from './value.js';

/**
 * A value as a string that `<`, and SQLite's comparison of TEXT, order as `compareValues` orders values. Equal
 * values have one key. No key is a prefix of another, so keys concatenate into compound keys. Characters run from
 * U+0001 to U+00FF, and most are ASCII, which takes one byte on disk.
 *
 * This is a stored format. A key is the character of the value's `Rank`, followed by:
 *
 *     string, symbol, code   text: UTF-8 with the bytes 0, 1 and 2 written as 2 1, 2 2 and 2 3, then END
 *     object                 for each field its rank, its name as text and its key, then END
 *     array                  the key of each element, then END
 *     ObjectId               its bytes, three to four characters
 *     binary                 length and subtype as numbers, then its bytes as for an ObjectId
 *     bool                   '0' or '1'
 *     date, timestamp        milliseconds, or seconds and increment, as numbers
 *     regex                  pattern and flags as text
 *     DBPointer              length as a number, then its bytes as for an ObjectId
 *     code with scope        code as text, then the key of the scope
 *
 * Under a collation, a string or a symbol has the collation's key in place of its text, at any depth.
 * Numbers are described in `number-key.ts`. A descending key has U+0100 minus each character.
 */
export type Key = string;

/** The keys from `from` up to but not including `to`. */
export interface Span {
  readonly from: Key;
  readonly to: Key;
}

/** Above every key. Appended to a key, it is above everything that begins with that key. */
export const KEY_END = '\u0100';

export const EVERYTHING: Span = { from: '', to: KEY_END };

const END = '\x01';
const STRING = String.fromCharCode(Rank.string);

export function encodeKey(value: Value, descending = false, collation?: Collation): Key {
  const key = ascendingKey(value, collation);
  return descending ? invertKey(key) : key;
}

/** Turns an ascending key, or the start of one, into the descending one. */
export function invertKey(key: Key): Key {
  const bytes = Buffer.from(key, 'latin1');
  for (let at = 0; at < bytes.length; at++) bytes[at] = 0x100 - (bytes[at] as number);
  return bytes.toString('latin1');
}

/** What the ascending key of every string that begins with `prefix` begins with. */
export const stringKeyPrefix = (prefix: string): Key => STRING + escapeText(prefix);

function ascendingKey(value: Value, collation: Collation | undefined): Key {
  if (typeof value === 'string') return collation ? STRING + collation.key(value) : STRING + escapeText(value) + END;
  if (typeof value === 'number' || typeof value === 'bigint') return numberKey(value);
  const rank = String.fromCharCode(rankOf(value));
  if (value === null) return rank;
  if (typeof value === 'boolean') return rank + (value ? '1' : '0');
  if (isArray(value)) return rank + value.map((element) => ascendingKey(element, collation)).join('') + END;
  switch (value.type) {
    case Type.objectId:
      return objectIdKey(value.bytes);
    case Type.double:
    case Type.decimal:
      return numberKey(value);
    case Type.object:
      return rank + fieldsKey(value, collation);
    case Type.date:
      return rank + numberKey(value.millis);
    case Type.timestamp:
      return rank + numberKey(value.seconds) + numberKey(value.increment);
    case Type.binData:
      return rank + numberKey(value.bytes.length) + numberKey(value.subtype) + bytesKey(value.bytes);
    case Type.regex:
      return rank + escapeText(value.pattern) + END + escapeText(value.flags) + END;
    case Type.symbol:
      return ascendingKey(textOf(value), collation);
    case Type.javascript:
      return rank + escapeText(textOf(value)) + END;
    case Type.javascriptWithScope:
      return rank + escapeText(textOf(value)) + END + fieldsKey(scopeOf(value), undefined);
    case Type.dbPointer:
      return rank + numberKey(value.bytes.length) + bytesKey(value.bytes);
    default:
      return rank;
  }
}

function fieldsKey(doc: Doc, collation: Collation | undefined): Key {
  let key = '';
  for (const [name, value] of doc.fields) {
    key += String.fromCharCode(rankOf(value)) + escapeText(name) + END + ascendingKey(value, collation);
  }
  return key + END;
}

const NOT_PRINTABLE_ASCII = /[^ -~]/;
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the bytes that must be escaped
const RESERVED_BYTES = /[\x00-\x02]/g;

function escapeText(text: string): string {
  if (!NOT_PRINTABLE_ASCII.test(text)) return text;
  const bytes = Buffer.from(text).toString('latin1');
  return bytes.replace(RESERVED_BYTES, (byte) => String.fromCharCode(2, byte.charCodeAt(0) + 1));
}

/** Writes six bits to a character, from `codes[at]` on. The last group is padded with zeros. */
function spreadBytes(bytes: Buffer, codes: number[] | Buffer, start: number): void {
  for (let from = 0, at = start; from < bytes.length; from += 3) {
    const group = ((bytes[from] as number) << 16) | ((bytes[from + 1] ?? 0) << 8) | (bytes[from + 2] ?? 0);
    for (let shift = 18; shift >= 0; shift -= 6) codes[at++] = 0x30 + ((group >> shift) & 63);
  }
}

function bytesKey(bytes: Buffer): Key {
  const codes = Buffer.allocUnsafe(4 * Math.ceil(bytes.length / 3));
  spreadBytes(bytes, codes, 0);
  return codes.toString('latin1');
}

const objectIdCodes: number[] = new Array(17).fill(Rank.objectId);

function objectIdKey(bytes: Buffer): Key {
  spreadBytes(bytes, objectIdCodes, 1);
  return String.fromCharCode(...objectIdCodes);
}
