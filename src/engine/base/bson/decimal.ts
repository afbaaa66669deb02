import { Decimal128 } from 'bson';
import { Decimal } from './value.js';

// IEEE 754 decimal128 arithmetic. A result keeps its operands' trailing zeros (1.10 + 1 is 2.10), which
// general decimal libraries drop, so it is worked out on coefficients and exponents.

const DIGITS_MAX = 34;
const EXPONENT_MIN = -6176;
const EXPONENT_MAX = 6111;
const COEFFICIENT_BITS = 113n;
const COEFFICIENT_LIMIT = 10n ** BigInt(DIGITS_MAX);
/** What a double is good for, and so what MongoDB keeps when it widens one. */
const DOUBLE_DIGITS = 15;

/** A finite decimal: ±`coefficient` × 10^`exponent`. */
export interface DecimalParts {
  readonly negative: boolean;
  readonly coefficient: bigint;
  readonly exponent: number;
}

export type Rounding = 'halfEven' | 'halfAway' | 'towardZero' | 'floor' | 'ceiling';

const tenTo = (power: number): bigint => 10n ** BigInt(power);
const digitsOf = (coefficient: bigint): number => coefficient.toString().length;
const signed = (parts: DecimalParts): bigint => (parts.negative ? -parts.coefficient : parts.coefficient);
const scaledTo = (parts: DecimalParts, exponent: number): bigint => signed(parts) * tenTo(parts.exponent - exponent);

export const decimalToString = (value: Decimal): string => new Decimal128(value.bytes).toString();

export const decimalToNumber = (value: Decimal): number => Number(decimalToString(value));

/** `undefined` for NaN and the infinities. */
export function partsOf({ bytes }: Decimal): DecimalParts | undefined {
  const top = bytes.readUInt16LE(14);
  const negative = top >= 0x8000;
  if ((top & 0x7800) === 0x7800) return undefined;
  // The standard reads a coefficient that is out of range as zero.
  if ((top & 0x6000) === 0x6000) {
    return { negative, coefficient: 0n, exponent: ((bytes.readUInt32LE(12) >>> 15) & 0x3fff) + EXPONENT_MIN };
  }
  const bits = (bytes.readBigUInt64LE(8) << 64n) | bytes.readBigUInt64LE(0);
  const coefficient = BigInt.asUintN(Number(COEFFICIENT_BITS), bits);
  const exponent = ((top >> 1) & 0x3fff) + EXPONENT_MIN;
  return { negative, coefficient: coefficient < COEFFICIENT_LIMIT ? coefficient : 0n, exponent };
}

/** Drops the digits below `exponent`, or pads down to it. */
export function quantize(parts: DecimalParts, exponent: number, rounding: Rounding): DecimalParts {
  const { negative, coefficient } = parts;
  if (exponent <= parts.exponent) {
    return { negative, coefficient: coefficient * tenTo(parts.exponent - exponent), exponent };
  }
  const unit = tenTo(Math.min(exponent - parts.exponent, digitsOf(coefficient) + 1));
  const kept = coefficient / unit;
  const twiceDropped = 2n * (coefficient % unit);
  const roundsAway = {
    halfEven: twiceDropped > unit || (twiceDropped === unit && kept % 2n === 1n),
    halfAway: twiceDropped >= unit,
    towardZero: false,
    floor: negative && twiceDropped > 0n,
    ceiling: !negative && twiceDropped > 0n,
  }[rounding];
  return { negative, coefficient: roundsAway ? kept + 1n : kept, exponent };
}

/** The nearest decimal128, which is an infinity past the largest. */
export function decimalOf(exact: DecimalParts): Decimal {
  const lowest = Math.max(exact.exponent + digitsOf(exact.coefficient) - DIGITS_MAX, EXPONENT_MIN);
  let { coefficient, exponent } = lowest > exact.exponent ? quantize(exact, lowest, 'halfEven') : exact;
  if (coefficient === COEFFICIENT_LIMIT) [coefficient, exponent] = [coefficient / 10n, exponent + 1];
  if (exponent > EXPONENT_MAX) {
    coefficient *= tenTo(Math.min(exponent - EXPONENT_MAX, DIGITS_MAX));
    exponent = EXPONENT_MAX;
    if (coefficient >= COEFFICIENT_LIMIT) return decimalFromDouble(exact.negative ? -Infinity : Infinity);
  }
  const bits = (BigInt(exact.negative) << 127n) | (BigInt(exponent - EXPONENT_MIN) << COEFFICIENT_BITS) | coefficient;
  const bytes = Buffer.alloc(16);
  bytes.writeBigUInt64LE(BigInt.asUintN(64, bits), 0);
  bytes.writeBigUInt64LE(bits >> 64n, 8);
  return new Decimal(bytes);
}

export const decimalFromInteger = (whole: bigint, exponent = 0): Decimal =>
  decimalOf({ negative: whole < 0n, coefficient: whole < 0n ? -whole : whole, exponent });

/** The exact value of a finite double. */
export function partsOfDouble(value: number): DecimalParts {
  let scaled = Math.abs(value);
  let halvings = 0;
  for (; !Number.isInteger(scaled); halvings++) scaled *= 2;
  const coefficient = BigInt(scaled) * 5n ** BigInt(halvings);
  return { negative: value < 0 || Object.is(value, -0), coefficient, exponent: 0 - halvings };
}

/** Has exactly 15 digits, unless it is zero. */
export function decimalFromDouble(value: number): Decimal {
  if (!Number.isFinite(value)) return new Decimal(Buffer.from(Decimal128.fromString(String(value)).bytes));
  const exact = partsOfDouble(value);
  if (value === 0) return decimalOf(exact);
  const rounded = quantize(exact, exact.exponent + digitsOf(exact.coefficient) - DOUBLE_DIGITS, 'halfEven');
  const carried = digitsOf(rounded.coefficient) > DOUBLE_DIGITS;
  return decimalOf(carried ? quantize(rounded, rounded.exponent + 1, 'halfEven') : rounded);
}

/** Drops any digits past the 34th, as MongoDB does. `undefined` for text that is no number. */
export function parseDecimal(text: string): Decimal | undefined {
  if (/^[+-]?nan$/i.test(text)) return decimalFromDouble(NaN);
  if (/^[+-]?inf(inity)?$/i.test(text)) return decimalFromDouble(text.startsWith('-') ? -Infinity : Infinity);
  const match = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d{1,9}))?$/i.exec(text);
  if (!match) return undefined;
  const [, sign, whole, fraction = '', power = '0'] = match;
  const digits = (whole + fraction).replace(/^0+/, '');
  return decimalOf({
    negative: sign === '-',
    coefficient: BigInt(digits.slice(0, DIGITS_MAX)),
    exponent: Number(power) - fraction.length + Math.max(0, digits.length - DIGITS_MAX),
  });
}

/** A double that behaves like the decimal wherever NaN, an infinity or a zero divisor decides the result. */
function standIn(value: Decimal): number {
  const parts = partsOf(value);
  if (!parts) return decimalToNumber(value);
  return (parts.negative ? -1 : 1) * (parts.coefficient === 0n ? 0 : 1);
}

export function addDecimals(left: Decimal, right: Decimal): Decimal {
  const [a, b] = [partsOf(left), partsOf(right)];
  if (!a || !b) return decimalFromDouble(standIn(left) + standIn(right));
  const exponent = Math.min(a.exponent, b.exponent);
  const sum = scaledTo(a, exponent) + scaledTo(b, exponent);
  if (sum === 0n) return decimalOf({ negative: a.negative && b.negative, coefficient: 0n, exponent });
  return decimalFromInteger(sum, exponent);
}

export function negateDecimal(value: Decimal): Decimal {
  const bytes = Buffer.from(value.bytes);
  bytes.writeUInt8(bytes.readUInt8(15) ^ 0x80, 15);
  return new Decimal(bytes);
}

export function multiplyDecimals(left: Decimal, right: Decimal): Decimal {
  const [a, b] = [partsOf(left), partsOf(right)];
  if (!a || !b) return decimalFromDouble(standIn(left) * standIn(right));
  const coefficient = a.coefficient * b.coefficient;
  return decimalOf({ negative: a.negative !== b.negative, coefficient, exponent: a.exponent + b.exponent });
}

export function divideDecimals(left: Decimal, right: Decimal): Decimal {
  const [a, b] = [partsOf(left), partsOf(right)];
  if (!a || !b || b.coefficient === 0n) {
    const quotient = standIn(left) / standIn(right);
    return quotient === 0
      ? decimalOf({ ...partsOfDouble(quotient), exponent: EXPONENT_MIN })
      : decimalFromDouble(quotient);
  }
  const preferred = a.exponent - b.exponent;
  const guardDigits = 2 * DIGITS_MAX + 1;
  const dividend = a.coefficient * tenTo(guardDigits);
  // A last digit of 1 marks a remainder, so that an inexact quotient never rounds as a tie.
  let coefficient = (dividend / b.coefficient) * 10n + BigInt(dividend % b.coefficient !== 0n);
  let exponent = preferred - guardDigits - 1;
  for (; exponent < preferred && coefficient % 10n === 0n; exponent++) coefficient /= 10n;
  return decimalOf({ negative: a.negative !== b.negative, coefficient, exponent });
}

/** The remainder takes the dividend's sign. */
export function modDecimals(left: Decimal, right: Decimal): Decimal {
  const [a, b] = [partsOf(left), partsOf(right)];
  if (!a || !b || b.coefficient === 0n) {
    return Number.isNaN(standIn(left) % standIn(right)) ? decimalFromDouble(NaN) : left;
  }
  const exponent = Math.min(a.exponent, b.exponent);
  const remainder = scaledTo(a, exponent) % scaledTo(b, exponent);
  return decimalOf({ negative: a.negative, coefficient: a.negative ? -remainder : remainder, exponent });
}

/** `undefined` for NaN and the infinities. */
export function decimalToInteger(value: Decimal, rounding: Rounding): bigint | undefined {
  const parts = partsOf(value);
  return parts && signed(quantize(parts, 0, rounding));
}
