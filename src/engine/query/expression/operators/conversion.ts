import { Doc } from '../../../base/bson/document.js';
import { formatValue } from '../../../base/bson/format.js';
import { isNumeric, wholeNumber } from '../../../base/bson/numbers.js';
import { Type, UUID_SUBTYPE } from '../../../base/bson/value.js';
import { CommandError } from '../../../base/errors.js';
import { isNullish } from '../coerce.js';
import { BINARY_FORMATS, type BinaryFormat, convert, type Target } from '../convert.js';
import { expectString, mistyped, named, unary } from '../operands.js';
import type { Operator, Operators, Result } from '../scope.js';
import { orOnError } from './dates.js';

const TYPES_BY_NAME = new Map<string, Type>(Object.entries(Type));
const TYPES_BY_NUMBER = new Map(Object.values(Type).map((type) => [type === Type.minKey ? -1 : type, type]));

function typeFrom(to: Result): Type {
  if (typeof to !== 'string' && !isNumeric(to)) {
    throw mistyped('FailedToParse', "the 'to' of $convert", 'a string or a number', to);
  }
  const type = typeof to === 'string' ? TYPES_BY_NAME.get(to) : TYPES_BY_NUMBER.get(wholeNumber(to) ?? NaN);
  if (type !== undefined) return type;
  throw new CommandError(typeof to === 'string' ? 'BadValue' : 'FailedToParse', `Unknown type: ${formatValue(to)}`);
}

function subtypeFrom(value: Result): number {
  const subtype = wholeNumber(value ?? 0);
  if (subtype !== undefined && subtype >= 0 && subtype <= 0xff && (subtype <= 8 || subtype >= 0x80)) return subtype;
  const code = subtype !== undefined ? 4341107 : isNumeric(value) ? 4341106 : 4341108;
  throw new CommandError(code, `$convert has no BinData subtype ${formatValue(value)}`);
}

function formatFrom(value: Result): BinaryFormat | undefined {
  if (isNullish(value)) return undefined;
  const name = expectString(value, 4341114, "the 'format' of $convert");
  const format = BINARY_FORMATS.find((known) => known === name);
  if (!format) throw new CommandError(4341125, `$convert has no format ${formatValue(name)}`);
  return format;
}

function targetFrom(to: Result, format: Result): Target | undefined {
  const [type, subtype] = to instanceof Doc ? [to.get('type'), to.get('subtype')] : [to];
  if (isNullish(type)) return undefined;
  return { type: typeFrom(type), subtype: subtypeFrom(subtype), format: formatFrom(format) };
}

const convertOperator = named(
  {
    notObject: 'FailedToParse',
    unknown: 'FailedToParse',
    required: { input: 'FailedToParse', to: 'FailedToParse' },
    optional: ['format', 'onError', 'onNull'],
  },
  ({ input, to, format, onError, onNull }) =>
    (root) => {
      const value = input(root) ?? null;
      const target = targetFrom(to(root), format?.(root));
      if (isNullish(value)) return onNull ? onNull(root) : null;
      return target ? orOnError(() => convert(value, target), onError, root) : null;
    },
);

const shorthand = (type: Type, format?: BinaryFormat, subtype = 0): Operator => {
  const target = { type, format, subtype };
  return unary((value = null) => (isNullish(value) ? null : convert(value, target)));
};

export const CONVERSION: Operators = {
  $convert: convertOperator,
  $toBool: shorthand(Type.bool),
  $toDate: shorthand(Type.date),
  $toDecimal: shorthand(Type.decimal),
  $toDouble: shorthand(Type.double),
  $toInt: shorthand(Type.int),
  $toLong: shorthand(Type.long),
  $toObjectId: shorthand(Type.objectId),
  $toString: shorthand(Type.string, 'auto'),
  $toUUID: shorthand(Type.binData, 'uuid', UUID_SUBTYPE),
};
