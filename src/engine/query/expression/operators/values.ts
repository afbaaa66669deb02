import { Doc } from '../../../base/bson/document.js';
import { isNumeric } from '../../../base/bson/numbers.js';
import { Binary, Double, isArray, Timestamp, typeName } from '../../../base/bson/value.js';
import { CommandError } from '../../../base/errors.js';
import { metadataReader, parseMetadataName } from '../../metadata.js';
import { isNullish } from '../coerce.js';
import { expectDoc, mistyped, unary } from '../operands.js';
import type { Operator, Operators, Result } from '../scope.js';
import { toHashedIndexKey } from './hashing.js';

const literal: Operator = (argument) => () => argument;

const meta: Operator = (argument, scope) => {
  scope.markVarying();
  return metadataReader(parseMetadataName(argument, 17308), scope.env.metadata);
};

const rand: Operator = (argument, scope) => {
  const isEmpty = isArray(argument) ? argument.length === 0 : argument instanceof Doc && argument.isEmpty;
  if (!isEmpty) {
    throw new CommandError(isArray(argument) || argument instanceof Doc ? 3040501 : 10065, '$rand takes no arguments');
  }
  scope.markVarying();
  return () => new Double(Math.random());
};

function binarySize(value: Result): Result {
  if (isNullish(value)) return null;
  if (typeof value === 'string') return Buffer.byteLength(value);
  if (value instanceof Binary) return value.bytes.length;
  throw mistyped(51276, 'the operand of $binarySize', 'a string or BinData', value);
}

const timestampPart = (part: 'seconds' | 'increment', code: number): Operator =>
  unary((value, name) => {
    if (isNullish(value)) return null;
    if (!(value instanceof Timestamp)) throw mistyped(code, `the operand of ${name}`, 'a timestamp', value);
    return BigInt(value[part]);
  });

export const VALUES: Operators = {
  $binarySize: unary(binarySize),
  $bsonSize: unary((doc) => (isNullish(doc) ? null : expectDoc(doc, 31393, 'the operand of $bsonSize').byteLength)),
  $const: literal,
  $isNumber: unary(isNumeric),
  $literal: literal,
  $meta: meta,
  $rand: rand,
  $toHashedIndexKey: toHashedIndexKey,
  $tsIncrement: timestampPart('increment', 5687302),
  $tsSecond: timestampPart('seconds', 5687301),
  $type: unary(typeName),
};
