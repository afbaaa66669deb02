import { Binary, BSONRegExp, Decimal128, Double, Int32, Long, Timestamp, UUID } from 'mongodb';
import { Type } from '../../engine/base/bson/value.js';
import { fieldOf, type RawValue, stringOf } from './raw.js';
import { rawOf } from './values.js';

// Extended JSON writes a value that JSON lacks as a wrapper: a document such as {"$oid": "…"}. Each function here takes
// a wrapper's content and returns the value. It throws an Error that says what is wrong with content that it refuses.

type Unwrap = (content: RawValue, companion: RawValue | undefined) => RawValue;

const NOTHING = Buffer.alloc(0);
const BASE64 = /^[A-Za-z0-9+/]*={0,2}$/;
const ISO_DATE = /^(\d{4}|[+-]\d{6})(?:-(\d\d)(?:-(\d\d))?)?([T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(Z|[+-]\d\d:?\d\d)?)?$/;

function textOf(content: RawValue | undefined): string {
  const text = stringOf(content);
  if (text === undefined) throw new Error('it takes a string');
  return text;
}

/** The digits of a number that was written with or without quotes. */
function digitsOf(content: RawValue | undefined): string {
  if (content?.type === Type.int) return String(content.bytes.readInt32LE());
  if (content?.type === Type.long) return String(content.bytes.readBigInt64LE());
  return content?.type === Type.double ? String(content.bytes.readDoubleLE()) : textOf(content);
}

function int64(type: Type, value: bigint): RawValue {
  const bytes = Buffer.allocUnsafe(8);
  bytes.writeBigInt64LE(value);
  return { type, bytes };
}

function long(digits: string, type: Type = Type.long): RawValue {
  return int64(type, /^-?\d{1,18}$/.test(digits) ? BigInt(digits) : Long.fromStringStrict(digits).toBigInt());
}

function objectId(content: RawValue): RawValue {
  const text = textOf(content);
  const bytes = Buffer.from(text, 'hex');
  if (text.length !== 24 || bytes.length !== 12) throw new Error('it takes 24 hexadecimal digits');
  return { type: Type.objectId, bytes };
}

/** A time without a zone is in UTC, as `ISODate` has it, so that a file means the same on every machine. */
function date(content: RawValue): RawValue {
  if (content.type !== Type.string) return long(digitsOf(content), Type.date);
  const text = textOf(content);
  const [, year, month, day, time, zone] = ISO_DATE.exec(text) ?? [];
  const ms = year ? Date.parse(time && !zone ? `${text}Z` : text) : Number.NaN;
  // `Date.parse` takes the 30th of February for a day in March.
  const overflows = Number(day) > 28 && new Date(`${year}-${month}-${day}`).getUTCDate() !== Number(day);
  if (Number.isNaN(ms) || overflows) throw new Error(`"${text}" is not an ISO 8601 date such as 2026-03-01T09:30:00Z`);
  return int64(Type.date, BigInt(ms));
}

/** The older form of this wrapper has its subtype beside it, as `$type`. */
function binary(content: RawValue, type: RawValue | undefined): RawValue {
  const base64 = textOf(type ? content : fieldOf(content, 'base64'));
  const subtype = textOf(type ?? fieldOf(content, 'subType'));
  if (!BASE64.test(base64) || !/^[0-9a-f]{1,2}$/i.test(subtype))
    throw new Error('it takes base64 and a subtype in hex');
  const bytes = Buffer.from(base64, 'base64');
  // The old binary subtype repeats its length before its content, which the library knows.
  if (Number(subtype) === Binary.SUBTYPE_BYTE_ARRAY) return rawOf(new Binary(bytes, Binary.SUBTYPE_BYTE_ARRAY));
  const head = Buffer.of(0, 0, 0, 0, Number.parseInt(subtype, 16));
  head.writeInt32LE(bytes.length);
  return { type: Type.binData, bytes: Buffer.concat([head, bytes]) };
}

function code(content: RawValue, scope: RawValue | undefined): RawValue {
  textOf(content);
  if (!scope) return { type: Type.javascript, bytes: content.bytes };
  if (scope.type !== Type.object) throw new Error('its $scope is a document');
  const bytes = Buffer.concat([Buffer.alloc(4), content.bytes, scope.bytes]);
  bytes.writeInt32LE(bytes.length);
  return { type: Type.javascriptWithScope, bytes };
}

function dbPointer(content: RawValue): RawValue {
  const [collection, id] = [fieldOf(content, '$ref'), fieldOf(content, '$id')];
  if (collection?.type !== Type.string || id?.type !== Type.objectId) throw new Error('it takes a $ref and an $id');
  return { type: Type.dbPointer, bytes: Buffer.concat([collection.bytes, id.bytes]) };
}

const regex = (content: RawValue): RawValue =>
  rawOf(new BSONRegExp(textOf(fieldOf(content, 'pattern')), textOf(fieldOf(content, 'options'))));

function timestamp(content: RawValue): RawValue {
  const [t = 0, i = 0] = ['t', 'i'].map((name) => Number(digitsOf(fieldOf(content, name))));
  return rawOf(new Timestamp({ t, i }));
}

function symbol(content: RawValue): RawValue {
  textOf(content);
  return { type: Type.symbol, bytes: content.bytes };
}

/** The library's `fromString` methods are used for numbers, because its other readers take "x" for 0. */
export const WRAPPERS: ReadonlyMap<string, Unwrap> = new Map(
  Object.entries<Unwrap>({
    $binary: binary,
    $code: code,
    $date: date,
    $dbPointer: dbPointer,
    $maxKey: () => ({ type: Type.maxKey, bytes: NOTHING }),
    $minKey: () => ({ type: Type.minKey, bytes: NOTHING }),
    $numberDecimal: (content) => ({
      type: Type.decimal,
      bytes: Buffer.from(Decimal128.fromString(digitsOf(content)).bytes),
    }),
    $numberDouble(content) {
      const bytes = Buffer.allocUnsafe(8);
      bytes.writeDoubleLE(Double.fromString(digitsOf(content)).value);
      return { type: Type.double, bytes };
    },
    $numberInt(content) {
      const bytes = Buffer.allocUnsafe(4);
      bytes.writeInt32LE(Int32.fromString(digitsOf(content)).value);
      return { type: Type.int, bytes };
    },
    $numberLong: (content) => long(digitsOf(content)),
    $oid: objectId,
    $regularExpression: regex,
    $symbol: symbol,
    $timestamp: timestamp,
    $undefined: () => ({ type: Type.undefined, bytes: NOTHING }),
    $uuid: (content) => rawOf(new UUID(textOf(content))),
  }),
);

/** The one field that a wrapper may have beside it. */
export const COMPANIONS: ReadonlyMap<string, string> = new Map([
  ['$binary', '$type'],
  ['$code', '$scope'],
]);

/** The constructors of mongosh, each with the wrapper that it stands for. */
export const CONSTRUCTORS: ReadonlyMap<string, string> = new Map(
  Object.entries({
    Date: '$date',
    Decimal128: '$numberDecimal',
    Double: '$numberDouble',
    Int32: '$numberInt',
    ISODate: '$date',
    Long: '$numberLong',
    MaxKey: '$maxKey',
    MinKey: '$minKey',
    NumberDecimal: '$numberDecimal',
    NumberInt: '$numberInt',
    NumberLong: '$numberLong',
    ObjectId: '$oid',
    Timestamp: '$timestamp',
    UUID: '$uuid',
  }),
);
