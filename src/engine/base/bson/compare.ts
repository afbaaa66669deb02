import type { Collation } from './collation.js';
import type { Doc } from './document.js';
import { encodeKey } from './key.js';
import { Rank, rankOf, textOf } from './order.js';
import { type DateTime, Double, isArray, type ObjectId, type Opaque, Type, typeOf, type Value } from './value.js';
import { BsonWriter } from './writer.js';

/** MongoDB's total order: -1, 0 or 1. A missing value is below null, and NaN below every other number. */
export function compareValues(a: Value | undefined, b: Value | undefined, collation?: Collation): number {
  if (typeof a === 'number' && typeof b === 'number') return order(a, b);
  if (typeof a === 'string' && typeof b === 'string') return compareStrings(a, b, collation);
  const rank = rankOf(a);
  const byRank = order(rank, rankOf(b));
  if (byRank !== 0 || a === b || a === undefined || b === undefined) return byRank;
  switch (rank) {
    case Rank.number:
      return compareNumbers(a, b);
    case Rank.string:
      return compareStrings(textOf(a as string | Opaque), textOf(b as string | Opaque), collation);
    case Rank.object:
      return compareDocs(a as Doc, b as Doc, collation);
    case Rank.array:
      return compareArrays(a as readonly Value[], b as readonly Value[], collation);
    case Rank.objectId:
      return compareObjectIds(a as ObjectId, b as ObjectId);
    case Rank.date:
      return order((a as DateTime).millis, (b as DateTime).millis);
    default:
      return order(encodeKey(a), encodeKey(b));
  }
}

/** Whether two values have the same type and the same bytes. */
export function identical(a: Value, b: Value): boolean {
  if (a === b) return true;
  if (typeof a !== 'object' || typeof b !== 'object' || a === null || b === null) return false;
  if (isArray(a)) return isArray(b) && a.length === b.length && a.every((item, at) => identical(item, b[at] as Value));
  return a.type === typeOf(b) && bytesOf(a).equals(bytesOf(b as typeof a));
}

function bytesOf(value: Extract<Value, { type: Type }>): Buffer {
  if (value.type === Type.object) return value.toBytes();
  const writer = new BsonWriter(16);
  writer.value(value);
  return writer.finish();
}

const order = <T>(a: T, b: T): number => (a < b ? -1 : a > b ? 1 : 0);

function compareNumbers(a: Value, b: Value): number {
  const x = a instanceof Double ? a.value : a;
  const y = b instanceof Double ? b.value : b;
  if (typeof x === 'object' || typeof y === 'object') return order(encodeKey(a), encodeKey(b));
  // JavaScript compares a bigint with a number exactly.
  return order(x, y) || Number(Number.isNaN(y)) - Number(Number.isNaN(x));
}

const FROM_SURROGATES_UP = /[\ud800-\uffff]/;

/** By UTF-8 bytes, unless there is a collation. */
export function compareStrings(a: string, b: string, collation?: Collation): number {
  if (a === b) return 0;
  if (collation) return collation.compare(a, b);
  // UTF-16 orders as UTF-8 does, except where a surrogate meets a unit above the surrogates.
  if (FROM_SURROGATES_UP.test(a) && FROM_SURROGATES_UP.test(b)) return Buffer.compare(Buffer.from(a), Buffer.from(b));
  return a < b ? -1 : 1;
}

function compareObjectIds(a: ObjectId, b: ObjectId): number {
  let at = 0;
  while (at < 11 && a.bytes[at] === b.bytes[at]) at++;
  return order(a.bytes[at], b.bytes[at]);
}

function compareDocs({ fields: a }: Doc, { fields: b }: Doc, collation: Collation | undefined): number {
  for (let at = 0; ; at++) {
    const x = a[at];
    const y = b[at];
    if (!x || !y) return order(a.length, b.length);
    const result =
      order(rankOf(x[1]), rankOf(y[1])) || compareStrings(x[0], y[0]) || compareValues(x[1], y[1], collation);
    if (result !== 0) return result;
  }
}

function compareArrays(a: readonly Value[], b: readonly Value[], collation: Collation | undefined): number {
  for (let at = 0; at < a.length && at < b.length; at++) {
    const result = compareValues(a[at], b[at], collation);
    if (result !== 0) return result;
  }
  return order(a.length, b.length);
}
