import type { Doc } from './document.js';

/** The type byte of a BSON element. */
export const Type = {
  double: 0x01,
  string: 0x02,
  object: 0x03,
  array: 0x04,
  binData: 0x05,
  undefined: 0x06,
  objectId: 0x07,
  bool: 0x08,
  date: 0x09,
  null: 0x0a,
  regex: 0x0b,
  dbPointer: 0x0c,
  javascript: 0x0d,
  symbol: 0x0e,
  javascriptWithScope: 0x0f,
  int: 0x10,
  timestamp: 0x11,
  long: 0x12,
  decimal: 0x13,
  maxKey: 0x7f,
  minKey: 0xff,
} as const;
export type Type = (typeof Type)[keyof typeof Type];

/**
 * A BSON value that remembers its exact type: a `number` is always an int32, a `bigint` always an int64,
 * and a double is boxed. `undefined` is never a value; it stands for a missing field. Values are immutable.
 */
export type Value =
  | null
  | boolean
  | number
  | bigint
  | string
  | readonly Value[]
  | Doc
  | Double
  | Decimal
  | DateTime
  | Timestamp
  | ObjectId
  | Binary
  | Regex
  | Opaque;

export class Double {
  readonly type = Type.double;
  constructor(readonly value: number) {}
}

export class Decimal {
  readonly type = Type.decimal;
  constructor(readonly bytes: Buffer) {}
}

export class DateTime {
  readonly type = Type.date;
  constructor(readonly millis: bigint) {}
}

export const dateAt = (ms: number): DateTime => new DateTime(BigInt(Math.floor(ms)));

export class Timestamp {
  readonly type = Type.timestamp;
  constructor(
    readonly seconds: number,
    readonly increment: number,
  ) {}
}

export class ObjectId {
  readonly type = Type.objectId;
  constructor(readonly bytes: Buffer) {}
}

export class Binary {
  readonly type = Type.binData;
  constructor(
    readonly subtype: number,
    readonly bytes: Buffer,
  ) {}
}

export const UUID_SUBTYPE = 4;

export class Regex {
  readonly type = Type.regex;
  constructor(
    readonly pattern: string,
    readonly flags: string,
  ) {}
}

type OpaqueType = (typeof Type)[
  | 'undefined'
  | 'dbPointer'
  | 'javascript'
  | 'symbol'
  | 'javascriptWithScope'
  | 'minKey'
  | 'maxKey'];

/** A value of a rare type, kept as the bytes that follow its element's name. */
export class Opaque {
  constructor(
    readonly type: OpaqueType,
    readonly bytes: Buffer = Buffer.alloc(0),
  ) {}
}

export const MIN_KEY = new Opaque(Type.minKey);
export const MAX_KEY = new Opaque(Type.maxKey);
export const UNDEFINED = new Opaque(Type.undefined);

/** `Array.isArray` does not narrow a readonly array out of a union. */
export const isArray = (value: Value | undefined): value is readonly Value[] => Array.isArray(value);

export function typeOf(value: Value): Type {
  // V8 compiles each of these tests to a few instructions, and a `switch` on `typeof` to a call.
  if (typeof value === 'string') return Type.string;
  if (typeof value === 'number') return Type.int;
  if (typeof value === 'bigint') return Type.long;
  if (typeof value === 'boolean') return Type.bool;
  if (value === null) return Type.null;
  return isArray(value) ? Type.array : value.type;
}

const TYPE_NAMES = new Map(Object.entries(Type).map(([name, type]) => [type, name]));

/** The name that `$type` and error messages use. */
export const typeName = (value: Value | undefined): string =>
  value === undefined ? 'missing' : (TYPE_NAMES.get(typeOf(value)) as string);

/** A whole number as an int32 where it fits, and as an int64 otherwise. */
export const integer = (whole: number): number | bigint => ((whole | 0) === whole ? whole | 0 : BigInt(whole));
