import { Decimal as DecimalJs } from 'decimal.js';
import { decimalToString, parseDecimal } from '../../../base/bson/decimal.js';
import { formatValue } from '../../../base/bson/format.js';
import {
  fitsInt64,
  isInteger,
  isZero,
  multiply,
  type Numeric,
  toDecimal,
  toNumber,
} from '../../../base/bson/numbers.js';
import { Decimal, Double, integer } from '../../../base/bson/value.js';
import { CommandError } from '../../../base/errors.js';
import { isNullish } from '../coerce.js';
import { binary, expectNumeric } from '../operands.js';
import type { Operator, Operators, Result } from '../scope.js';
import { numeric } from './arithmetic.js';

const Precise = DecimalJs.clone({ precision: 34, rounding: DecimalJs.ROUND_HALF_EVEN, maxE: 6144, minE: -6176 });

/** For a sum that is to be rounded only once. */
const Wider = Precise.clone({ precision: 40 });

const precise = (value: Numeric): DecimalJs => new Precise(decimalToString(toDecimal(value)));
const decimal = (value: DecimalJs): Decimal => parseDecimal(value.toString()) as Decimal;

const PI = Precise.acos(-1);

interface Domain {
  readonly code: number;
  readonly text: string;
  excludes(value: number): boolean;
}

/** NaN is in every domain, and gives NaN. */
const domain = (code: number, text: string, excludes: (value: number) => boolean): Domain => ({
  code,
  text,
  excludes,
});

const FINITE = domain(50989, 'finite', (value) => Math.abs(value) === Infinity);
const UNIT = domain(50989, 'from -1 to 1', (value) => Math.abs(value) > 1);
const positive = (code: number) => domain(code, 'positive', (value) => value <= 0);

function checkDomain(value: Numeric, within: Domain, subject: string): void {
  if (within.excludes(nearestKeepingSign(value))) {
    throw new CommandError(within.code, `${subject} must be ${within.text}, but is ${formatValue(value)}`);
  }
}

/** A decimal can be too small or too large for a double, yet is neither zero nor infinite. */
function nearestKeepingSign(value: Numeric): number {
  if (!(value instanceof Decimal) || isZero(value) || !precise(value).isFinite()) return toNumber(value);
  return precise(value).s * Math.min(Math.max(Math.abs(toNumber(value)), Number.MIN_VALUE), Number.MAX_VALUE);
}

/** Works in decimal on a decimal, and in doubles on anything else. */
const real = (onDouble: (x: number) => number, onDecimal: (x: DecimalJs) => DecimalJs, within?: Domain): Operator =>
  numeric((value, name) => {
    if (within) checkDomain(value, within, `the operand of ${name}`);
    return value instanceof Decimal ? decimal(onDecimal(precise(value))) : new Double(onDouble(toNumber(value)));
  });

/** The series that decimal.js sums for these take time that grows with the operand, so large ones go by `exp`. */
const hyperbolic = (bySeries: (x: DecimalJs) => DecimalJs, whenLarge: (x: DecimalJs) => DecimalJs) => (x: DecimalJs) =>
  x.abs().gt(100) ? whenLarge(x) : bySeries(x);
const halfExp = (x: DecimalJs) => x.abs().exp().div(2);

/**
 * For the inverse functions, decimal.js works with more digits the further the operand is from 1, or never ends.
 * Beyond this power of ten, the first term of a function's expansion has all the digits that a decimal holds.
 */
const EXPANDED_EXPONENT_MIN = 40;
const isVast = (x: DecimalJs) => x.e >= EXPANDED_EXPONENT_MIN;
const isTiny = (x: DecimalJs) => x.e <= -EXPANDED_EXPONENT_MIN;
const logOfTwice = (x: DecimalJs) => Wider.ln(x.abs()).add(Wider.ln(2)).toSignificantDigits(Precise.precision);

const acosh = (x: DecimalJs) => (isVast(x) ? logOfTwice(x) : x.acosh());
const asinh = (x: DecimalJs) => (isVast(x) ? logOfTwice(x).mul(x.s) : isTiny(x) ? x : x.asinh());
const atan2 = (y: DecimalJs, x: DecimalJs) => Precise.atan2(y, isVast(y.div(x)) ? 0 : x);

/** decimal.js knows too few digits of pi to reduce a larger angle. */
const ANGLE_DIGITS_MAX = 400;
const circular = (apply: (x: DecimalJs) => DecimalJs) => (x: DecimalJs) => {
  if (x.e > ANGLE_DIGITS_MAX) throw new CommandError(50989, `an angle must be below 1e${ANGLE_DIGITS_MAX}`);
  return apply(x);
};

const ofTwo = (codes: [number, number], apply: (left: Numeric, right: Numeric) => Result): Operator =>
  binary((left, right, name) => {
    if (isNullish(left) || isNullish(right)) return null;
    const first = expectNumeric(left, codes[0], `the first operand of ${name}`);
    return apply(first, expectNumeric(right, codes[1], `the second operand of ${name}`));
  });

const eitherDecimal = (left: Numeric, right: Numeric) => left instanceof Decimal || right instanceof Decimal;

function power(base: Numeric, exponent: Numeric): Numeric {
  if (isZero(base) && toNumber(exponent) < 0) {
    throw new CommandError(28764, '$pow cannot take a base of 0 and a negative exponent');
  }
  // In C, unlike JavaScript, 1 to any power is 1, and so is -1 to an infinite one.
  if (eitherDecimal(base, exponent)) {
    const [x, y] = [precise(base), precise(exponent)];
    return decimal(x.eq(1) || (x.eq(-1) && y.abs().eq(Infinity)) ? x.abs() : x.pow(y));
  }
  const [x, y] = [toNumber(base), toNumber(exponent)];
  const approximate = new Double(x === 1 || (x === -1 && Math.abs(y) === Infinity) ? 1 : x ** y);
  if (!isInteger(base) || !isInteger(exponent)) return approximate;
  if (Math.abs(x) > 1 && (y < 0 || y > 63)) return approximate;
  const exact = BigInt(base) ** (y < 0 ? -BigInt(exponent) : BigInt(exponent));
  if (!fitsInt64(exact)) return approximate;
  const fitsInt32 = typeof base === 'number' && typeof exponent === 'number' && BigInt.asIntN(32, exact) === exact;
  return fitsInt32 ? integer(Number(exact)) : exact;
}

const LOG_BASES = domain(28759, 'positive and not 1', (value) => value <= 0 || value === 1);

function logarithm(value: Numeric, base: Numeric): Numeric {
  checkDomain(value, positive(28758), 'the operand of $log');
  checkDomain(base, LOG_BASES, 'the base of $log');
  if (eitherDecimal(value, base)) {
    const [x, b] = [precise(value), precise(base)];
    // decimal.js takes no infinite base.
    return decimal(b.isFinite() ? x.log(b) : x.ln().div(b));
  }
  return new Double(Math.log(toNumber(value)) / Math.log(toNumber(base)));
}

const scaling = (onDouble: number, onDecimal: DecimalJs): Operator =>
  numeric((value) => multiply(value, value instanceof Decimal ? decimal(onDecimal) : new Double(onDouble)));

export const MATHEMATICS: Operators = {
  $acos: real(Math.acos, (x) => x.acos(), UNIT),
  $acosh: real(
    Math.acosh,
    acosh,
    domain(50989, 'at least 1', (value) => value < 1),
  ),
  $asin: real(Math.asin, (x) => x.asin(), UNIT),
  $asinh: real(Math.asinh, asinh),
  $atan: real(Math.atan, (x) => atan2(x, new Precise(1))),
  $atan2: ofTwo([51044, 51045], (y, x) =>
    eitherDecimal(y, x) ? decimal(atan2(precise(y), precise(x))) : new Double(Math.atan2(toNumber(y), toNumber(x))),
  ),
  $atanh: real(Math.atanh, (x) => x.atanh(), UNIT),
  $cos: real(
    Math.cos,
    circular((x) => x.cos()),
    FINITE,
  ),
  $cosh: real(
    Math.cosh,
    hyperbolic((x) => x.cosh(), halfExp),
  ),
  $degreesToRadians: scaling(Math.PI / 180, PI.div(180)),
  $exp: real(Math.exp, (x) => x.exp()),
  $ln: real(Math.log, (x) => x.ln(), positive(28766)),
  $log: ofTwo([28756, 28757], logarithm),
  $log10: real(Math.log10, (x) => x.log(10), positive(28761)),
  $pow: ofTwo([28762, 28763], power),
  $radiansToDegrees: scaling(180 / Math.PI, Precise.div(180, PI)),
  $sin: real(
    Math.sin,
    circular((x) => x.sin()),
    FINITE,
  ),
  $sinh: real(
    Math.sinh,
    hyperbolic(
      (x) => x.sinh(),
      (x) => halfExp(x).mul(x.s),
    ),
  ),
  $sqrt: real(
    Math.sqrt,
    (x) => x.sqrt(),
    domain(28714, 'at least 0', (value) => value < 0),
  ),
  $tan: real(
    Math.tan,
    circular((x) => x.tan()),
    FINITE,
  ),
  $tanh: real(
    Math.tanh,
    hyperbolic(
      (x) => x.tanh(),
      (x) => new Precise(x.s),
    ),
  ),
};
