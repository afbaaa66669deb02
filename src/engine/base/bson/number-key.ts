import { Decimal128 } from 'bson';
import { Decimal as DecimalJs } from 'decimal.js';
import { Rank } from './order.js';
import { type Decimal, Double } from './value.js';

// The stored key of a number depends on its value alone, whatever its type. Every character is ASCII.
//
//   number    = NAN | magnitude | mirror(magnitude), for a negative number
//   magnitude = (ZERO + count) digit{count} [real]   below 2^64: twice the whole part, plus one if a fraction follows
//             | HUGE real
//   real      = the bits of the nearest double, in 11 digits, then EXACT, or BELOW or ABOVE and a decimal
//   decimal   = the biased exponent in 3 digits, the significant figures as text, then END
//
// A digit holds six bits, most significant first, and is written as the character '0' plus its value.

const DIGIT_ZERO = 0x30;
const WHOLE_DIGITS_MAX = 11;
const NAN = String.fromCharCode(Rank.number);
const ZERO = Rank.number + 0x10;
const HUGE = String.fromCharCode(ZERO + WHOLE_DIGITS_MAX + 1);
const [BELOW, EXACT, ABOVE] = ['<', '=', '>'];
const END = '!';
const EXPONENT_BIAS = 8192;

const Exact = DecimalJs.clone({ precision: 40 });
const HUGE_MIN = 2n ** 64n;
const scratch = new DataView(new ArrayBuffer(8));

export function numberKey(value: number | bigint | Double | Decimal): string {
  if (typeof value === 'number') return doubleKey(value);
  if (typeof value === 'bigint') return value < 0n ? mirror(bigWholeKey(-value, 0n)) : bigWholeKey(value, 0n);
  if (value instanceof Double) return doubleKey(value.value);
  const decimal = new Exact(new Decimal128(value.bytes).toString());
  if (!decimal.isFinite() || decimal.isZero()) return doubleKey(decimal.toNumber());
  return decimal.isNegative() ? mirror(decimalKey(decimal.abs())) : decimalKey(decimal);
}

function doubleKey(value: number): string {
  if (Number.isNaN(value)) return NAN;
  if (value < 0) return mirror(doubleKey(-value));
  const whole = Math.trunc(value);
  if (whole !== value) return wholeKey(2 * whole + 1) + doubleDigits(value - whole) + EXACT;
  return value < 2 ** 64 ? wholeKey(2 * whole) : HUGE + doubleDigits(value) + EXACT;
}

function decimalKey(value: DecimalJs): string {
  if (value.gte(String(HUGE_MIN))) return HUGE + realKey(value);
  const whole = BigInt(value.trunc().toFixed());
  return value.isInteger() ? bigWholeKey(whole, 0n) : bigWholeKey(whole, 1n) + realKey(value.minus(value.trunc()));
}

function realKey(value: DecimalJs): string {
  const nearest = value.toNumber();
  // A hundred figures tell a double from any of the 34-figure decimals around it.
  const side = value.cmp(nearest.toPrecision(100));
  if (side === 0) return doubleDigits(nearest) + EXACT;
  const figures = value.toExponential().replace(/\.|e.*/g, '');
  return doubleDigits(nearest) + (side < 0 ? BELOW : ABOVE) + digits(value.e + EXPONENT_BIAS, 3) + figures + END;
}

const digit = (bits: number): number => DIGIT_ZERO + (bits & 63);

function wholeKey(doubled: number): string {
  if (doubled < 1 << 6) return String.fromCharCode(ZERO + 1, digit(doubled));
  if (doubled < 1 << 12) return String.fromCharCode(ZERO + 2, digit(doubled >> 6), digit(doubled));
  if (doubled < 1 << 18) {
    return String.fromCharCode(ZERO + 3, digit(doubled >> 12), digit(doubled >> 6), digit(doubled));
  }
  let count = 4;
  for (let limit = 1 << 24; doubled >= limit; limit *= 64) count++;
  return String.fromCharCode(ZERO + count) + digits(doubled, count);
}

/** A double cannot hold every 64-bit integer, so the last three digits are cut off first. */
function bigWholeKey(whole: bigint, fraction: bigint): string {
  const doubled = 2n * whole + fraction;
  if (doubled <= Number.MAX_SAFE_INTEGER) return wholeKey(Number(doubled));
  return wholeKey(Number(doubled >> 18n) * 2 ** 18).slice(0, -3) + digits(Number(doubled & 0x3ffffn), 3);
}

function digits(whole: number, count: number): string {
  const codes = new Array<number>(count);
  for (let at = count - 1, rest = whole; at >= 0; at--, rest = Math.floor(rest / 64)) codes[at] = digit(rest);
  return String.fromCharCode(...codes);
}

function doubleDigits(positive: number): string {
  scratch.setFloat64(0, positive);
  const low = scratch.getUint32(4);
  return digits(scratch.getUint32(0) * 4 + (low >>> 30), 6) + digits(low & 0x3fffffff, 5);
}

/** Reverses the order of magnitudes, and moves them below zero. */
function mirror(magnitude: string): string {
  const codes = [2 * ZERO - magnitude.charCodeAt(0)];
  for (let at = 1; at < magnitude.length; at++) codes.push(0x80 - magnitude.charCodeAt(at));
  return String.fromCharCode(...codes);
}
