import { createHash } from 'node:crypto';
import { decimalToInteger } from '../../../base/bson/decimal.js';
import { Doc } from '../../../base/bson/document.js';
import { fitsInt64, isNumeric, type Numeric, toNumber, truncated } from '../../../base/bson/numbers.js';
import { Decimal, Double, isArray, Opaque, Type, typeOf, type Value } from '../../../base/bson/value.js';
import { BsonWriter } from '../../../base/bson/writer.js';
import type { Operator } from '../scope.js';

// The hash of MongoDB's hashed indexes. Applications share out work by it, so it must agree with MongoDB's bit for bit.

const SEED = 0;
const END_OF_DOCUMENT = 0;
const INT64_MIN = -(2n ** 63n);

/** Types whose values can be equal have one number. */
const CANONICAL_TYPES: Record<Type, number> = {
  [Type.minKey]: -1,
  [Type.undefined]: 0,
  [Type.null]: 5,
  [Type.int]: 10,
  [Type.long]: 10,
  [Type.double]: 10,
  [Type.decimal]: 10,
  [Type.string]: 15,
  [Type.symbol]: 15,
  [Type.object]: 20,
  [Type.array]: 25,
  [Type.binData]: 30,
  [Type.objectId]: 35,
  [Type.bool]: 40,
  [Type.date]: 45,
  [Type.timestamp]: 47,
  [Type.regex]: 50,
  [Type.dbPointer]: 55,
  [Type.javascript]: 60,
  [Type.javascriptWithScope]: 65,
  [Type.maxKey]: 127,
};

/** Every number is hashed as an int64. One out of range counts as the nearest, except that the double 2^63 wraps. */
function asInt64(value: Numeric): bigint {
  const whole = value instanceof Decimal ? decimalToInteger(value, 'halfEven') : truncated(value);
  if (whole !== undefined && fitsInt64(whole)) return whole;
  const number = toNumber(value);
  if (Number.isNaN(number)) return 0n;
  return number < 0 || (value instanceof Double && number === 2 ** 63) ? INT64_MIN : -INT64_MIN - 1n;
}

function writeElement(writer: BsonWriter, name: string | undefined, value: Value): void {
  writer.int32(CANONICAL_TYPES[typeOf(value)]);
  if (name !== undefined) writer.raw(Buffer.from(`${name}\0`));
  if (value instanceof Doc) writeFields(writer, value);
  else if (isArray(value)) writeFields(writer, Doc.of(value.map((item, at) => [`${at}`, item])));
  else if (value instanceof Opaque && value.type === Type.javascriptWithScope) {
    const scopeAt = 8 + value.bytes.readInt32LE(4);
    writer.raw(value.bytes, 8, scopeAt);
    writeFields(writer, Doc.read(value.bytes, scopeAt));
  } else writer.value(isNumeric(value) ? asInt64(value) : value);
}

function writeFields(writer: BsonWriter, { fields }: Doc): void {
  for (const [name, value] of fields) writeElement(writer, name, value);
  writer.int32(END_OF_DOCUMENT);
}

function hashOf(value: Value): bigint {
  const writer = new BsonWriter();
  writer.int32(SEED);
  writeElement(writer, undefined, value);
  return createHash('md5').update(writer.finish()).digest().readBigInt64LE();
}

/** Unlike other operators, it takes an array as one operand and not as a list of them. */
export const toHashedIndexKey: Operator = (argument, scope) => {
  const operand = scope.compile(argument);
  return (root) => hashOf(operand(root) ?? null);
};
