import { formatValue } from '../../../base/bson/format.js';
import { wholeNumber } from '../../../base/bson/numbers.js';
import { dateAt } from '../../../base/bson/value.js';
import { CommandError } from '../../../base/errors.js';
import { isNullish } from '../coerce.js';
import { expectString, named } from '../operands.js';
import type { Operator, Operators, Result } from '../scope.js';
import { addUnits, countUnits, DAY_NAMES, indexOfName, startOfBin, UNITS, type Unit, WEEK } from '../time/calendar.js';
import { checkInCalendar } from '../time/zone.js';
import { expectInstant, zoneFrom } from './dates.js';

// In these operators any operand that is null makes the result null.

function unitFrom(value: Result): Unit | undefined {
  if (isNullish(value)) return undefined;
  const unit = UNITS.get(expectString(value, 5439013, "'unit'"));
  if (!unit) throw new CommandError('FailedToParse', `unknown time unit value: ${formatValue(value)}`);
  return unit;
}

/** From 0 for Sunday. */
function weekdayFrom(value: Result): number | undefined {
  if (isNullish(value)) return undefined;
  const day = indexOfName(DAY_NAMES, expectString(value, 5439015, "'startOfWeek'"));
  if (day < 0) throw new CommandError(5439016, `'startOfWeek' is not a day of the week: ${formatValue(value)}`);
  return day;
}

const shifting = (sign: 1 | -1): Operator =>
  named(
    {
      notObject: 5166400,
      unknown: 5166401,
      required: { startDate: 5166402, unit: 5166402, amount: 5166402 },
      optional: ['timezone'],
    },
    (operands, name) => (root) => {
      const [start, amount] = [operands.startDate(root), operands.amount(root)];
      if (isNullish(start)) return null;
      const [unit, zone] = [unitFrom(operands.unit(root)), zoneFrom(operands.timezone, root)];
      if (!unit || !zone || isNullish(amount)) return null;
      const instant = expectInstant(start, 5166403);
      const count = wholeNumber(amount);
      if (count === undefined) throw new CommandError(5166405, `${name} expects an integer amount of time units`);
      return dateAt(checkInCalendar(addUnits(instant, unit, sign * count, zone)));
    },
  );

const dateDiff = named(
  {
    notObject: 5166301,
    unknown: 5166302,
    required: { startDate: 5166303, endDate: 5166304, unit: 5166305 },
    optional: ['timezone', 'startOfWeek'],
  },
  (operands) => (root) => {
    const [start, end] = [operands.startDate(root), operands.endDate(root)];
    if (isNullish(start) || isNullish(end)) return null;
    const unit = unitFrom(operands.unit(root));
    const startOfWeek = unit === WEEK && operands.startOfWeek ? weekdayFrom(operands.startOfWeek(root)) : 0;
    const zone = zoneFrom(operands.timezone, root);
    if (!unit || !zone || startOfWeek === undefined) return null;
    return BigInt(countUnits(expectInstant(start, 5166307), expectInstant(end, 5166307), unit, zone, startOfWeek));
  },
);

function binSizeFrom(value: Result): number | undefined {
  if (isNullish(value)) return undefined;
  const size = wholeNumber(value);
  if (size !== undefined && size > 0) return size;
  const code = size === undefined ? 5439017 : 5439018;
  throw new CommandError(code, `'binSize' must be a whole number above 0, but is ${formatValue(value)}`);
}

const dateTrunc = named(
  {
    notObject: 5439007,
    unknown: 5439008,
    required: { date: 5439009, unit: 5439010 },
    optional: ['binSize', 'timezone', 'startOfWeek'],
  },
  (operands) => (root) => {
    const date = operands.date(root);
    if (isNullish(date)) return null;
    const unit = unitFrom(operands.unit(root));
    const binSize = operands.binSize ? binSizeFrom(operands.binSize(root)) : 1;
    const startOfWeek = unit === WEEK && operands.startOfWeek ? weekdayFrom(operands.startOfWeek(root)) : 0;
    const zone = zoneFrom(operands.timezone, root);
    if (!unit || !binSize || !zone || startOfWeek === undefined) return null;
    return dateAt(checkInCalendar(startOfBin(expectInstant(date, 5439012), unit, binSize, zone, startOfWeek)));
  },
);

export const DATE_ARITHMETIC: Operators = {
  $dateAdd: shifting(1),
  $dateDiff: dateDiff,
  $dateSubtract: shifting(-1),
  $dateTrunc: dateTrunc,
};
