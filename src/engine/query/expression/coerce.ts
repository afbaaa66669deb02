import { decimalToString } from '../../base/bson/decimal.js';
import { isNumeric, isZero, wholeNumber } from '../../base/bson/numbers.js';
import {
  DateTime,
  Decimal,
  Double,
  ObjectId,
  Opaque,
  Timestamp,
  Type,
  typeName,
  UNDEFINED,
} from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import type { Result } from './scope.js';
import { formatDate, ISO_FORMAT } from './time/format.js';
import { UTC } from './time/zone.js';

export const isNullish = (value: Result): boolean => value === undefined || value === null || value === UNDEFINED;

/** Everything is true but false, null, a missing value and zero. */
export function isTruthy(value: Result): boolean {
  if (typeof value === 'boolean') return value;
  return isNumeric(value) ? !isZero(value) : !isNullish(value);
}

/** A number of any type that an int32 holds exactly. */
export function wholeInt32(value: Result): number | undefined {
  const whole = wholeNumber(value);
  return whole !== undefined && (whole | 0) === whole ? whole : undefined;
}

/** The instant of a date, a timestamp or an ObjectId. */
export function instantOf(value: Result): bigint | undefined {
  if (value instanceof DateTime) return value.millis;
  if (value instanceof Timestamp) return BigInt(value.seconds) * 1000n;
  return value instanceof ObjectId ? BigInt(value.bytes.readUInt32BE(0)) * 1000n : undefined;
}

/** As C's `%g` prints a finite number: positional below `exponentMax`, and with two exponent digits or more. */
export function generalFormat(value: number, exponentMax: number): string {
  if (Object.is(value, -0)) return '-0';
  const [digits, power] = value.toExponential().split('e');
  const exponent = Number(power);
  if (exponent >= -4 && exponent < exponentMax) return String(value);
  return `${digits}e${exponent < 0 ? '-' : '+'}${String(Math.abs(exponent)).padStart(2, '0')}`;
}

function sixDigits(value: number): string {
  if (Number.isNaN(value)) return 'nan';
  if (!Number.isFinite(value)) return value < 0 ? '-inf' : 'inf';
  return generalFormat(value && Number(value.toPrecision(6)), 6);
}

/** The loose reading of the older string operators, to which null is the empty string. */
export function coerceToString(value: Result): string {
  if (typeof value === 'string') return value;
  if (isNullish(value)) return '';
  if (typeof value === 'number' || typeof value === 'bigint') return String(value);
  if (value instanceof Double) return Object.is(value.value, -0) ? '-0' : sixDigits(value.value);
  if (value instanceof Decimal) return decimalToString(value);
  if (value instanceof DateTime) return formatDate(ISO_FORMAT, Number(value.millis), UTC);
  if (value instanceof Timestamp) return `Timestamp(${value.seconds}, ${value.increment})`;
  if (value instanceof Opaque && (value.type === Type.symbol || value.type === Type.javascript)) {
    return value.bytes.toString('utf8', 4, value.bytes.length - 1);
  }
  throw new CommandError(16007, `can't convert from BSON type ${typeName(value)} to String`);
}
