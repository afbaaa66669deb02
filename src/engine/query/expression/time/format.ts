import { CommandError } from '../../../base/errors.js';
import { MONTH_NAMES, PARTS } from './calendar.js';
import { MINUTE_MS, wallClock, type Zone } from './zone.js';

export const LOCAL_FORMAT = '%Y-%m-%dT%H:%M:%S.%L';
export const ISO_FORMAT = `${LOCAL_FORMAT}Z`;

type Specifier = (wall: Date, offsetMinutes: number) => string;

const padded = (value: number, width: number) => String(value).padStart(width, '0');

const digits = (part: (wall: Date) => number, width: number) => (wall: Date) => {
  const value = part(wall);
  if (value < 0 || value > 9999) {
    throw new CommandError(18537, `Could not convert date to string: the year ${value} is outside 0 to 9999`);
  }
  return padded(value, width);
};

const monthName = (wall: Date) => MONTH_NAMES[wall.getUTCMonth()] as string;

const SPECIFIERS = new Map<string, Specifier>([
  ['%', () => '%'],
  ['b', (wall) => monthName(wall).slice(0, 3)],
  ['B', monthName],
  ['d', digits(PARTS.dayOfMonth, 2)],
  ['G', digits(PARTS.isoWeekYear, 4)],
  ['H', digits(PARTS.hour, 2)],
  ['j', digits(PARTS.dayOfYear, 3)],
  ['L', digits(PARTS.millisecond, 3)],
  ['m', digits(PARTS.month, 2)],
  ['M', digits(PARTS.minute, 2)],
  ['S', digits(PARTS.second, 2)],
  ['u', digits(PARTS.isoDayOfWeek, 1)],
  ['U', digits(PARTS.week, 2)],
  ['V', digits(PARTS.isoWeek, 2)],
  ['w', digits(PARTS.dayOfWeek, 1)],
  ['Y', digits(PARTS.year, 4)],
  ['z', (_, minutes) => (minutes < 0 ? '-' : '+') + padded(Math.abs(Math.trunc(minutes / 60) * 40 + minutes), 4)],
  ['Z', (_, minutes) => String(minutes)],
]);

/** What a table of specifiers has for the letter after a `%`. */
export function specifierIn<T>(table: ReadonlyMap<string, T>, letter: string): T {
  if (letter === '') throw new CommandError(18535, "Unmatched '%' at end of format string");
  const specifier = table.get(letter);
  if (specifier === undefined) throw new CommandError(18536, `Invalid format character '%${letter}' in format string`);
  return specifier;
}

export function checkFormat(format: string): string {
  for (const [, letter] of format.matchAll(/%(.?)/gs)) specifierIn(SPECIFIERS, letter as string);
  return format;
}

export function formatDate(format: string, instant: number, zone: Zone): string {
  const wall = wallClock(instant, zone);
  const offsetMinutes = Math.trunc((wall.getTime() - instant) / MINUTE_MS);
  return format.replace(/%(.?)/gs, (_, letter: string) => specifierIn(SPECIFIERS, letter)(wall, offsetMinutes));
}
