import {
  addDecimals,
  decimalFromDouble,
  decimalFromInteger,
  decimalToInteger,
  decimalToNumber,
  divideDecimals,
  modDecimals,
  multiplyDecimals,
  negateDecimal,
  partsOf,
} from './decimal.js';
import { Decimal, Double, integer, type Value } from './value.js';

/** An int32, an int64, a double or a decimal. A result takes the widest type of its operands, in that order. */
export type Numeric = number | bigint | Double | Decimal;

/** An int32 or an int64. */
export const isInteger = (value: Value | undefined): value is number | bigint =>
  typeof value === 'number' || typeof value === 'bigint';

export const isNumeric = (value: Value | undefined): value is Numeric =>
  isInteger(value) || value instanceof Double || value instanceof Decimal;

export const fitsInt64 = (whole: bigint): boolean => BigInt.asIntN(64, whole) === whole;

/** The nearest double. */
export function toNumber(value: Numeric): number {
  if (typeof value === 'number') return value;
  if (typeof value === 'bigint') return Number(value);
  return value instanceof Double ? value.value : decimalToNumber(value);
}

export function toDecimal(value: Numeric): Decimal {
  if (isInteger(value)) return decimalFromInteger(BigInt(value));
  return value instanceof Double ? decimalFromDouble(value.value) : value;
}

/** Without its fraction. `undefined` for NaN and the infinities. */
export function truncated(value: Numeric): bigint | undefined {
  if (isInteger(value)) return BigInt(value);
  if (value instanceof Decimal) return decimalToInteger(value, 'towardZero');
  return Number.isFinite(value.value) ? BigInt(Math.trunc(value.value)) : undefined;
}

/** A number of any type that has no fraction and fits an int64. */
export function wholeInt64(value: Value | undefined): bigint | undefined {
  if (!isNumeric(value) || (value instanceof Double && !Number.isInteger(value.value))) return undefined;
  if (value instanceof Decimal && decimalToInteger(value, 'floor') !== decimalToInteger(value, 'ceiling')) {
    return undefined;
  }
  const whole = truncated(value);
  return whole !== undefined && fitsInt64(whole) ? whole : undefined;
}

/** `wholeInt64` as a JavaScript number, which past 2^53 is the nearest one. */
export function wholeNumber(value: Value | undefined): number | undefined {
  if (typeof value === 'number') return value;
  const whole = wholeInt64(value);
  return whole === undefined ? undefined : Number(whole);
}

export const isZero = (value: Numeric): boolean =>
  value instanceof Decimal ? partsOf(value)?.coefficient === 0n : toNumber(value) === 0;

type Operation = (left: Numeric, right: Numeric) => Numeric;

/** An int32 result that overflows becomes an int64, and an int64 result a double. */
function widening(
  onDoubles: (left: number, right: number) => number,
  onIntegers: (left: bigint, right: bigint) => bigint,
  onDecimals: (left: Decimal, right: Decimal) => Decimal,
): Operation {
  return (left, right) => {
    if (typeof left === 'number' && typeof right === 'number') {
      const result = onDoubles(left, right);
      if (Number.isSafeInteger(result)) return integer(result);
    }
    if (isInteger(left) && isInteger(right)) {
      const result = onIntegers(BigInt(left), BigInt(right));
      if (fitsInt64(result)) return result;
    }
    if (left instanceof Decimal || right instanceof Decimal) return onDecimals(toDecimal(left), toDecimal(right));
    return new Double(onDoubles(toNumber(left), toNumber(right)));
  };
}

export const add: Operation = widening(
  (left, right) => left + right,
  (left, right) => left + right,
  addDecimals,
);

export const subtract: Operation = widening(
  (left, right) => left - right,
  (left, right) => left - right,
  (left, right) => addDecimals(left, negateDecimal(right)),
);

export const multiply: Operation = widening(
  (left, right) => left * right,
  (left, right) => left * right,
  multiplyDecimals,
);

/** The remainder takes the dividend's sign. The caller refuses a zero divisor. */
export const mod: Operation = widening(
  (left, right) => left % right,
  (left, right) => left % right,
  modDecimals,
);

/** A double, unless an operand is a decimal. */
export const divide: Operation = (left, right) =>
  left instanceof Decimal || right instanceof Decimal
    ? divideDecimals(toDecimal(left), toDecimal(right))
    : new Double(toNumber(left) / toNumber(right));

/** Whether a sum or a product left the int64 range. An expression keeps the double; `$inc` and `$mul` fail. */
export const overflowed = (left: Numeric, right: Numeric, result: Numeric): boolean =>
  isInteger(left) && isInteger(right) && !isInteger(result);
