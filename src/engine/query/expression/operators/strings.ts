import { toNumber } from '../../../base/bson/numbers.js';
import { CommandError } from '../../../base/errors.js';
import { INTERMEDIATE_BYTES_MAX } from '../../../base/limits.js';
import { checkBytes, ELEMENT_BYTES } from '../bounds.js';
import { spend, tick } from '../budget.js';
import { coerceToString, isNullish } from '../coerce.js';
import {
  binary,
  expectIndex,
  expectInt32,
  expectNumeric,
  expectString,
  named,
  unary,
  untilNull,
  variadic,
} from '../operands.js';
import type { Operator, Operators, Result } from '../scope.js';

export function countCodePoints(text: string): number {
  let count = 0;
  for (let at = 0; at < text.length; at = advance(text, at, 1)) count++;
  return count;
}

/** The offset, in UTF-16 units, that lies `count` code points after `from`, or the text's end. */
function advance(text: string, from: number, count: number): number {
  let at = from;
  for (let left = count; left > 0 && at < text.length; left--) at += (text.codePointAt(at) as number) > 0xffff ? 2 : 1;
  return at;
}

/** MongoDB changes the case of ASCII letters only. The two cases of such a letter differ in one bit. */
function swapCaseFrom(first: 'a' | 'A', value: Result): string {
  const [bytes, low] = [Buffer.from(coerceToString(value)), first.charCodeAt(0)];
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at] as number;
    if (byte >= low && byte < low + 26) bytes[at] = byte ^ 0x20;
  }
  return bytes.toString();
}

const toUpper = (value: Result) => swapCaseFrom('a', value);
const toLower = (value: Result) => swapCaseFrom('A', value);

function concat(values: Result[], name: string): Result {
  let joined = '';
  for (const value of values) {
    if (isNullish(value)) return null;
    joined += expectString(value, 16702, 'each operand of $concat');
    checkBytes(joined.length, name);
  }
  return joined;
}

const isContinuation = (byte: number | undefined) => byte !== undefined && (byte & 0xc0) === 0x80;

function substrBytes([text, from, length]: Result[]): Result {
  const bytes = Buffer.from(coerceToString(text));
  const start = Math.trunc(toNumber(expectNumeric(from, 16034, 'the start of $substrBytes')));
  const count = Math.trunc(toNumber(expectNumeric(length, 16035, 'the length of $substrBytes')));
  if (!(start >= 0)) throw new CommandError(50752, `the start of $substrBytes must not be negative, but is ${start}`);
  const end = count >= 0 ? start + count : bytes.length;
  if (isContinuation(bytes[start])) throw new CommandError(28656, '$substrBytes starts inside a UTF-8 character');
  if (isContinuation(bytes[end])) throw new CommandError(28657, '$substrBytes ends inside a UTF-8 character');
  return bytes.toString('utf8', start, end);
}

function substrCodePoints([input, from, length]: Result[]): Result {
  const text = coerceToString(input);
  const skipped = expectInt32(from, 34450, 34451, 'the start of $substrCP');
  const count = expectInt32(length, 34452, 34453, 'the length of $substrCP');
  if (count < 0) throw new CommandError(34454, 'the length of $substrCP must not be negative');
  if (skipped < 0) throw new CommandError(34455, 'the start of $substrCP must not be negative');
  const start = advance(text, 0, skipped);
  return text.slice(start, advance(text, start, count));
}

type Search = (text: string, sought: string, start: number, end: number) => number;

const indexOf = (textCode: number, soughtCode: number, search: Search): Operator =>
  untilNull(
    (values, name) => {
      if (isNullish(values[0])) return null;
      const text = expectString(values[0], textCode, `the first operand of ${name}`);
      const sought = expectString(values[1], soughtCode, `the second operand of ${name}`);
      const start = values.length > 2 ? expectIndex(values[2], `the start of ${name}`) : 0;
      const end = values.length > 3 ? expectIndex(values[3], `the end of ${name}`) : Infinity;
      return start > end ? -1 : search(text, sought, start, end);
    },
    2,
    4,
    1,
  );

const searchBytes: Search = (text, sought, start, end) => {
  const bytes = Buffer.from(text).subarray(0, end);
  return start > bytes.length ? -1 : bytes.indexOf(sought, start);
};

const searchCodePoints: Search = (text, sought, start, end) => {
  if (start >= Math.min(end, countCodePoints(text) || 1)) return -1;
  const at = text.slice(0, advance(text, 0, end)).indexOf(sought, advance(text, 0, start));
  return at < 0 ? -1 : countCodePoints(text.slice(0, at));
};

function split(input: Result, by: Result, name: string): Result {
  if (isNullish(input) || isNullish(by)) return null;
  const text = expectString(input, 40085, 'the first operand of $split');
  const separator = expectString(by, 40086, 'the separator of $split');
  if (separator === '') throw new CommandError(40087, '$split requires a non-empty separator');
  const parts = text.split(separator, INTERMEDIATE_BYTES_MAX / ELEMENT_BYTES + 1);
  checkBytes(parts.length * ELEMENT_BYTES, name);
  return parts;
}

const WHITESPACE = new Set(
  '\0 \t\n\v\f\r\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a',
);

function trimmed(text: string, unwanted: ReadonlySet<string>, sides: { left: boolean; right: boolean }): string {
  let [start, end] = [0, text.length];
  for (let next = advance(text, 0, 1); sides.left && unwanted.has(text.slice(start, next)); ) {
    [start, next] = [next, advance(text, next, 1)];
    tick();
  }
  while (sides.right && end > start) {
    const last = end - ((text.codePointAt(end - 2) ?? 0) > 0xffff ? 2 : 1);
    if (!unwanted.has(text.slice(last, end))) break;
    end = last;
    tick();
  }
  return text.slice(start, end);
}

const trim = (sides: { left: boolean; right: boolean }): Operator =>
  named(
    { notObject: 50696, unknown: 50694, required: { input: 50695 }, optional: ['chars'] },
    ({ input, chars }, name) =>
      (root) => {
        const given = input(root);
        if (isNullish(given)) return null;
        const text = expectString(given, 50699, `the input of ${name}`);
        if (!chars) return trimmed(text, WHITESPACE, sides);
        const unwanted = chars(root);
        if (isNullish(unwanted)) return null;
        return trimmed(text, new Set(expectString(unwanted, 50700, `the 'chars' of ${name}`)), sides);
      },
  );

const replacing = (replace: (text: string, sought: string, replacement: string) => string): Operator =>
  named(
    { notObject: 51751, unknown: 51750, required: { input: 51749, find: 51748, replacement: 51747 } },
    (operands, name) => (root) => {
      const read = (parameter: keyof typeof operands, code: number) => {
        const value = operands[parameter](root);
        return isNullish(value) ? null : expectString(value, code, `the '${parameter}' of ${name}`);
      };
      const [text, sought, replacement] = [read('input', 51746), read('find', 51745), read('replacement', 51744)];
      return text === null || sought === null || replacement === null ? null : replace(text, sought, replacement);
    },
  );

function replaceAll(text: string, sought: string, replacement: string): string {
  const pieces: string[] = [];
  let [copied, length] = [0, text.length];
  // An empty string is found before each code point, and after the last.
  const nextAfter = (at: number) =>
    sought ? text.indexOf(sought, copied) : at < text.length ? advance(text, at, 1) : -1;
  for (let at = text.indexOf(sought); at >= 0; at = nextAfter(at)) {
    spend(1);
    length = checkBytes(length + replacement.length - sought.length, '$replaceAll');
    pieces.push(text.slice(copied, at));
    copied = at + sought.length;
  }
  pieces.push(text.slice(copied));
  return pieces.join(replacement);
}

export const STRINGS: Operators = {
  $concat: untilNull(concat),
  $indexOfBytes: indexOf(40091, 40092, searchBytes),
  $indexOfCP: indexOf(40093, 40094, searchCodePoints),
  $ltrim: trim({ left: true, right: false }),
  $replaceAll: replacing(replaceAll),
  $replaceOne: replacing((text, sought, replacement) => text.replace(sought, () => replacement)),
  $rtrim: trim({ left: false, right: true }),
  $split: binary(split),
  $strcasecmp: binary((left, right) => Buffer.compare(Buffer.from(toUpper(left)), Buffer.from(toUpper(right)))),
  $strLenBytes: unary((text) => Buffer.byteLength(expectString(text, 34473, 'the operand of $strLenBytes'))),
  $strLenCP: unary((text) => countCodePoints(expectString(text, 34471, 'the operand of $strLenCP'))),
  $substr: variadic(substrBytes, 3, 3),
  $substrBytes: variadic(substrBytes, 3, 3),
  $substrCP: variadic(substrCodePoints, 3, 3),
  $toLower: unary(toLower),
  $toUpper: unary(toUpper),
  $trim: trim({ left: true, right: true }),
};
