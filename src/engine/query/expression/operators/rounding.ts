import {
  decimalOf,
  decimalToInteger,
  decimalToNumber,
  partsOf,
  partsOfDouble,
  quantize,
  type Rounding,
} from '../../../base/bson/decimal.js';
import { formatValue } from '../../../base/bson/format.js';
import { fitsInt64, isInteger, isNumeric, type Numeric, toDecimal, wholeNumber } from '../../../base/bson/numbers.js';
import { Decimal, Double, integer } from '../../../base/bson/value.js';
import { CommandError } from '../../../base/errors.js';
import { isNullish } from '../coerce.js';
import { expectNumeric, untilNull } from '../operands.js';
import type { Operator, Operators } from '../scope.js';
import { numeric } from './arithmetic.js';

function roundDecimal(value: Decimal, places: number, rounding: Rounding): Decimal {
  const parts = partsOf(value);
  return parts ? decimalOf(quantize(parts, -places, rounding)) : value;
}

/** Rounds the exact value, so 1.255, which as a double is a little less, goes to 1.25. The type is kept. */
function round(value: Numeric, places: number, rounding: Rounding, name: string): Numeric {
  if (value instanceof Decimal) return roundDecimal(value, places, rounding);
  if (value instanceof Double) {
    if (!Number.isFinite(value.value)) return value;
    return new Double(decimalToNumber(roundDecimal(decimalOf(partsOfDouble(value.value)), places, rounding)));
  }
  if (places >= 0) return value;
  const rounded = decimalToInteger(roundDecimal(toDecimal(value), places, rounding), rounding) as bigint;
  if (!fitsInt64(rounded)) throw new CommandError(51080, `the result of ${name} on ${value} does not fit a long`);
  return typeof value === 'bigint' ? rounded : integer(Number(rounded));
}

const toPlaces = (rounding: Rounding): Operator =>
  untilNull(
    (values, name) => {
      if (isNullish(values[0])) return null;
      const value = expectNumeric(values[0], 51081, `the operand of ${name}`);
      const given = values.length > 1 ? values[1] : 0;
      if (isNullish(given)) return null;
      const places = wholeNumber(given);
      if (places === undefined || places < -20 || places > 100) {
        const code = places !== undefined ? 51083 : isNumeric(given) ? 51082 : 16004;
        throw new CommandError(code, `the precision of ${name} must be whole, from -20 to 100: ${formatValue(given)}`);
      }
      return round(value, places, rounding, name);
    },
    1,
    2,
  );

const toWhole = (rounding: Rounding, onDouble: (value: number) => number): Operator =>
  numeric((value) => {
    if (isInteger(value)) return value;
    return value instanceof Double ? new Double(onDouble(value.value)) : roundDecimal(value, 0, rounding);
  });

export const ROUNDING: Operators = {
  $ceil: toWhole('ceiling', Math.ceil),
  $floor: toWhole('floor', Math.floor),
  $round: toPlaces('halfEven'),
  $trunc: toPlaces('towardZero'),
};
