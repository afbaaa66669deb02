import { decimalToInteger, negateDecimal } from '../../../base/bson/decimal.js';
import {
  add,
  divide,
  fitsInt64,
  isInteger,
  isNumeric,
  isZero,
  mod,
  multiply,
  type Numeric,
  subtract,
  toNumber,
} from '../../../base/bson/numbers.js';
import { DateTime, Decimal, Double, integer, typeName } from '../../../base/bson/value.js';
import { type CodeName, CommandError } from '../../../base/errors.js';
import { isNullish } from '../coerce.js';
import { binary, expectNumeric, mistyped, unary, untilNull } from '../operands.js';
import type { Operator, Operators, Result } from '../scope.js';

const dateOverflow = () => new CommandError('Overflow', 'date overflow');

function checkedDate(millis: bigint): DateTime {
  if (!fitsInt64(millis)) throw dateOverflow();
  return new DateTime(millis);
}

function nearestMillis(amount: Numeric): bigint {
  if (isInteger(amount)) return BigInt(amount);
  if (!Number.isFinite(toNumber(amount))) throw dateOverflow();
  if (amount instanceof Decimal) return decimalToInteger(amount, 'halfEven') as bigint;
  return BigInt(Math.sign(amount.value) * Math.round(Math.abs(amount.value)));
}

/** Int32 operands give an int32 if the result fits one, even if a partial result did not. */
function narrowed(total: Numeric, operands: Result[]): Numeric {
  const fits = typeof total === 'bigint' && BigInt.asIntN(32, total) === total;
  return fits && operands.every((operand) => typeof operand === 'number') ? Number(total) : total;
}

function sum(values: Result[]): Result {
  let total: Numeric = 0;
  let date: DateTime | undefined;
  for (const value of values) {
    if (isNumeric(value)) {
      if (date) date = checkedDate(date.millis + nearestMillis(value));
      else total = add(total, value);
    } else if (value instanceof DateTime) {
      if (date) throw new CommandError(16612, 'only one date allowed in an $add expression');
      date = checkedDate(value.millis + nearestMillis(total));
    } else if (isNullish(value)) return null;
    else throw new CommandError('TypeMismatch', `$add only supports numeric or date types, not ${typeName(value)}`);
  }
  return date ?? narrowed(total, values);
}

function difference(left: Result, right: Result): Result {
  if (isNumeric(left) && isNumeric(right)) return subtract(left, right);
  if (isNullish(left) || isNullish(right)) return null;
  if (left instanceof DateTime && right instanceof DateTime) return checkedDate(left.millis - right.millis).millis;
  if (left instanceof DateTime && isNumeric(right)) return checkedDate(left.millis - nearestMillis(right));
  throw new CommandError('TypeMismatch', `can't $subtract ${typeName(right)} from ${typeName(left)}`);
}

function product(values: Result[]): Result {
  let total: Numeric = 1;
  for (const value of values) {
    if (isNullish(value)) return null;
    total = multiply(total, expectNumeric(value, 'TypeMismatch', 'each operand of $multiply'));
  }
  return narrowed(total, values);
}

const dividing = (
  apply: typeof divide,
  notNumeric: CodeName | number,
  byZero: (decimal: boolean) => CodeName | number,
): Operator =>
  binary((left, right, name) => {
    if (isNullish(left) || isNullish(right)) return null;
    const dividend = expectNumeric(left, notNumeric, `the dividend of ${name}`);
    const divisor = expectNumeric(right, notNumeric, `the divisor of ${name}`);
    if (isZero(divisor)) {
      throw new CommandError(
        byZero(dividend instanceof Decimal || divisor instanceof Decimal),
        `can't ${name} by zero`,
      );
    }
    return apply(dividend, divisor);
  });

/** An operator of one number, which passes null through. */
export const numeric = (apply: (value: Numeric, name: string) => Result): Operator =>
  unary((value, name) =>
    isNullish(value) ? null : apply(expectNumeric(value, 28765, `the operand of ${name}`), name),
  );

function absolute(value: Numeric): Numeric {
  if (typeof value === 'number') return integer(Math.abs(value));
  if (value instanceof Double) return new Double(Math.abs(value.value));
  if (value instanceof Decimal) return value.bytes.readInt8(15) < 0 ? negateDecimal(value) : value;
  if (!fitsInt64(-value)) throw new CommandError(28680, "can't take $abs of long long min");
  return value < 0n ? -value : value;
}

const bitwise = (identity: number, apply: (left: bigint, right: bigint) => bigint): Operator =>
  untilNull((values, name) => {
    let bits = BigInt(identity);
    for (const value of values) {
      if (isNullish(value)) return null;
      if (!isInteger(value)) throw mistyped('TypeMismatch', `each operand of ${name}`, 'an int or a long', value);
      bits = apply(bits, BigInt(value));
    }
    return values.some((value) => typeof value === 'bigint') ? bits : Number(bits);
  });

export const ARITHMETIC: Operators = {
  $abs: numeric(absolute),
  $add: untilNull(sum),
  $bitAnd: bitwise(-1, (left, right) => left & right),
  $bitNot: numeric((value, name) => {
    if (!isInteger(value)) throw mistyped('TypeMismatch', `the operand of ${name}`, 'an int or a long', value);
    return ~value;
  }),
  $bitOr: bitwise(0, (left, right) => left | right),
  $bitXor: bitwise(0, (left, right) => left ^ right),
  $divide: dividing(divide, 'TypeMismatch', () => 'BadValue'),
  $mod: dividing(mod, 16611, (decimal) => (decimal ? 5733415 : 16610)),
  $multiply: untilNull(product),
  $subtract: binary(difference),
};
