import { Doc } from '../../../base/bson/document.js';
import { formatValue } from '../../../base/bson/format.js';
import { wholeNumber } from '../../../base/bson/numbers.js';
import { dateAt, isArray, typeName, type Value } from '../../../base/bson/value.js';
import { CommandError } from '../../../base/errors.js';
import { DATE_TEXT_LENGTH_MAX } from '../../../base/limits.js';
import { instantOf, isNullish } from '../coerce.js';
import { expectString, mistyped, named } from '../operands.js';
import type { Evaluate, Operator, Operators, Result } from '../scope.js';
import { isoMidnight, midnight, PARTS, timeOfDay } from '../time/calendar.js';
import { checkFormat, formatDate, ISO_FORMAT, LOCAL_FORMAT } from '../time/format.js';
import { checkParseFormat, parseDate } from '../time/parse.js';
import { instantAt, UTC, wallClock, type Zone, zoneNamed } from '../time/zone.js';

export function expectInstant(value: Result, code = 16006): number {
  const instant = instantOf(value);
  if (instant === undefined) throw new CommandError(code, `can't convert from BSON type ${typeName(value)} to Date`);
  return Number(instant);
}

/** UTC if there is no such operand, and `undefined` if it is null, which makes the operator's result null. */
export function zoneFrom(timezone: Evaluate | undefined, root: Doc, notString = 40517): Zone | undefined {
  if (!timezone) return UTC;
  const name = timezone(root);
  return isNullish(name) ? undefined : zoneNamed(expectString(name, notString, 'a timezone'));
}

/** Takes a date, bare or in brackets, or `{ date, timezone }`. */
function datePart(part: (wall: Date) => Value): Operator {
  const withZone = named(
    { notObject: 40535, unknown: 40535, required: { date: 40539 }, optional: ['timezone'] },
    ({ date, timezone }) =>
      (root) => {
        const value = date(root);
        const zone = isNullish(value) ? undefined : zoneFrom(timezone, root, 40533);
        return zone ? part(wallClock(expectInstant(value), zone)) : null;
      },
  );
  return (argument, scope, name) => {
    if (argument instanceof Doc && !argument.fields[0]?.[0].startsWith('$')) return withZone(argument, scope, name);
    if (isArray(argument) && argument.length !== 1) throw new CommandError(40536, `${name} takes exactly one argument`);
    return withZone(Doc.from({ date: isArray(argument) ? argument[0] : argument }), scope, name);
  };
}

const dateToParts = named(
  { notObject: 40524, unknown: 40520, required: { date: 40522 }, optional: ['timezone', 'iso8601'] },
  ({ date, timezone, iso8601 }) =>
    (root) => {
      const [value, zone, iso] = [date(root), zoneFrom(timezone, root), iso8601 ? iso8601(root) : false];
      if (!zone || isNullish(iso)) return null;
      if (typeof iso !== 'boolean') throw mistyped(40521, "the 'iso8601' of $dateToParts", 'a bool', iso);
      if (isNullish(value)) return null;
      const wall = wallClock(expectInstant(value), zone);
      const day = iso
        ? (['isoWeekYear', 'isoWeek', 'isoDayOfWeek'] as const)
        : (['year', 'month', 'dayOfMonth'] as const);
      const parts = [...day, 'hour', 'minute', 'second', 'millisecond'] as const;
      return Doc.of(parts.map((part) => [part === 'dayOfMonth' ? 'day' : part, PARTS[part](wall)]));
    },
);

const CALENDAR_PARTS = ['year', 'month', 'day'] as const;
const ISO_PARTS = ['isoWeekYear', 'isoWeek', 'isoDayOfWeek'] as const;
const TIME_PARTS = ['hour', 'minute', 'second', 'millisecond'] as const;

function checkPart(part: string, value: Value): number {
  const whole = wholeNumber(value);
  if (whole === undefined) throw new CommandError(40515, `'${part}' must be an integer, but is ${formatValue(value)}`);
  const [least, most] = /year$/i.test(part)
    ? [1, 9999]
    : /second$/.test(part)
      ? [-Infinity, Infinity]
      : [-32768, 32767];
  if (whole >= least && whole <= most) return whole;
  const code = part === 'year' ? 40523 : part === 'isoWeekYear' ? 31095 : 31034;
  throw new CommandError(code, `'${part}' must be from ${least} to ${most}, but is ${whole}`);
}

const dateFromParts = named(
  {
    notObject: 40519,
    unknown: 40518,
    required: {},
    optional: [...CALENDAR_PARTS, ...ISO_PARTS, ...TIME_PARTS, 'timezone'],
  },
  (operands) => {
    if (!operands.year && !operands.isoWeekYear) {
      throw new CommandError(40516, "$dateFromParts requires either 'year' or 'isoWeekYear' to be present");
    }
    const [dayParts, otherParts] = operands.year ? [CALENDAR_PARTS, ISO_PARTS] : [ISO_PARTS, CALENDAR_PARTS];
    if (otherParts.some((part) => operands[part])) {
      throw new CommandError(operands.year ? 40489 : 40525, '$dateFromParts cannot mix natural dates with ISO dates');
    }
    return (root) => {
      // The parts after a null are not looked at.
      let hasNull = false;
      const read = (parts: readonly (keyof typeof operands)[], otherwise: number) =>
        parts.map((part) => {
          const value = operands[part] && !hasNull ? operands[part](root) : otherwise;
          hasNull ||= isNullish(value);
          return hasNull ? NaN : checkPart(part, value as Value);
        });
      const time = timeOfDay(...(read(TIME_PARTS, 0) as [number, number, number, number]));
      const zone = zoneFrom(operands.timezone, root);
      if (Number.isNaN(time) || !zone) return null;
      const day = (operands.year ? midnight : isoMidnight)(...(read(dayParts, 1) as [number, number, number]));
      return Number.isNaN(day) ? null : dateAt(instantAt(day + time, zone));
    };
  },
);

/** `undefined` if there is no such operand, and null if it is null. */
function formatFrom(format: Evaluate | undefined, root: Doc, code: number, check: (format: string) => string) {
  if (!format) return undefined;
  const value = format(root);
  if (isNullish(value)) return null;
  const text = expectString(value, code, "a date's format");
  if (text.length <= DATE_TEXT_LENGTH_MAX) return check(text);
  throw new CommandError('Overflow', `a date's format may have at most ${DATE_TEXT_LENGTH_MAX} characters`);
}

const dateToString = named(
  { notObject: 18629, unknown: 18534, required: { date: 18628 }, optional: ['format', 'timezone', 'onNull'] },
  ({ date, format, timezone, onNull }) =>
    (root) => {
      const value = date(root);
      const pattern = formatFrom(format, root, 18533, checkFormat);
      const zone = zoneFrom(timezone, root);
      if (isNullish(value)) return onNull ? onNull(root) : null;
      if (!zone || pattern === null) return null;
      return formatDate(pattern ?? (zone === UTC ? ISO_FORMAT : LOCAL_FORMAT), expectInstant(value), zone);
    },
);

/** Only a failure to convert gives way to `onError`. Any other mistake is the query's, not the data's. */
export function orOnError(convert: () => Result, onError: Evaluate | undefined, root: Doc): Result {
  try {
    return convert();
  } catch (error) {
    if (onError && error instanceof CommandError && error.is('ConversionFailure')) return onError(root);
    throw error;
  }
}

const dateFromString = named(
  {
    notObject: 40540,
    unknown: 40541,
    required: { dateString: 40542 },
    optional: ['format', 'timezone', 'onNull', 'onError'],
  },
  ({ dateString, format, timezone, onNull, onError }) =>
    (root) => {
      const value = dateString(root);
      const pattern = formatFrom(format, root, 40684, checkParseFormat);
      const zone = zoneFrom(timezone, root);
      if (isNullish(value)) return onNull ? onNull(root) : null;
      const parse = () => {
        const text = expectString(value, 'ConversionFailure', "the 'dateString' of $dateFromString");
        return !zone || pattern === null ? null : dateAt(parseDate(text, pattern, zone));
      };
      return orOnError(parse, onError, root);
    },
);

export const DATES: Operators = {
  ...Object.fromEntries(Object.entries(PARTS).map(([name, part]) => [`$${name}`, datePart(part)])),
  $dateFromParts: dateFromParts,
  $dateFromString: dateFromString,
  $dateToParts: dateToParts,
  $dateToString: dateToString,
  $isoWeekYear: datePart((wall) => BigInt(PARTS.isoWeekYear(wall))),
};
