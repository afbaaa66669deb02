import { DAY_MS, HOUR_MS, instantAt, MINUTE_MS, SECOND_MS, wallClock, type Zone } from './zone.js';

// A `Date` here is a wall clock reading, held in its UTC fields. An instant is a number of milliseconds.

export const MONTH_NAMES =
  'January February March April May June July August September October November December'.split(' ');
export const DAY_NAMES = 'Sunday Monday Tuesday Wednesday Thursday Friday Saturday'.split(' ');

/** Where a name stands in `names`, given whole or by its first three letters in any case, or -1. */
export const indexOfName = (names: readonly string[], name: string): number =>
  names.findIndex((full) => [full.toLowerCase(), full.slice(0, 3).toLowerCase()].includes(name.toLowerCase()));

/** The start of a day. Months count from 1, and a month or a day past its range carries over. */
export const midnight = (year: number, month: number, day: number): number =>
  new Date(0).setUTCFullYear(year, month - 1, day);

export const daysInMonth = (year: number, month: number): number => new Date(midnight(year, month + 1, 0)).getUTCDate();

const dayNumber = (wall: Date) => Math.floor(wall.getTime() / DAY_MS);
const monthNumber = (wall: Date) => wall.getUTCFullYear() * 12 + wall.getUTCMonth();
const dayOfYear = (wall: Date) => dayNumber(wall) - midnight(wall.getUTCFullYear(), 1, 0) / DAY_MS;
const isoDayOfWeek = (wall: Date) => wall.getUTCDay() || 7;
/** An ISO week belongs to the year of its Thursday. */
const thursdayOf = (wall: Date) => new Date(wall.getTime() + (4 - isoDayOfWeek(wall)) * DAY_MS);

export function isoMidnight(year: number, week: number, day: number): number {
  const fourth = midnight(year, 1, 4);
  return fourth + (7 * (week - 1) + day - isoDayOfWeek(new Date(fourth))) * DAY_MS;
}

export const timeOfDay = (hour: number, minute: number, second: number, millisecond: number): number =>
  hour * HOUR_MS + minute * MINUTE_MS + second * SECOND_MS + millisecond;

/** Each is named as its operator is. */
export const PARTS = {
  year: (wall: Date) => wall.getUTCFullYear(),
  month: (wall: Date) => wall.getUTCMonth() + 1,
  dayOfMonth: (wall: Date) => wall.getUTCDate(),
  dayOfWeek: (wall: Date) => wall.getUTCDay() + 1,
  dayOfYear,
  week: (wall: Date) => Math.floor((dayOfYear(wall) + 6 - wall.getUTCDay()) / 7),
  isoDayOfWeek,
  isoWeek: (wall: Date) => Math.ceil(dayOfYear(thursdayOf(wall)) / 7),
  isoWeekYear: (wall: Date) => thursdayOf(wall).getUTCFullYear(),
  hour: (wall: Date) => wall.getUTCHours(),
  minute: (wall: Date) => wall.getUTCMinutes(),
  second: (wall: Date) => wall.getUTCSeconds(),
  millisecond: (wall: Date) => wall.getUTCMilliseconds(),
};

/** Days and months go by the zone's calendar, so across a change of clocks a day is not 24 hours. */
export interface Unit {
  readonly counts: 'milliseconds' | 'days' | 'months';
  readonly size: number;
}

export const WEEK: Unit = { counts: 'days', size: 7 };

export const UNITS = new Map<string, Unit>([
  ['millisecond', { counts: 'milliseconds', size: 1 }],
  ['second', { counts: 'milliseconds', size: SECOND_MS }],
  ['minute', { counts: 'milliseconds', size: MINUTE_MS }],
  ['hour', { counts: 'milliseconds', size: HOUR_MS }],
  ['day', { counts: 'days', size: 1 }],
  ['week', WEEK],
  ['month', { counts: 'months', size: 1 }],
  ['quarter', { counts: 'months', size: 3 }],
  ['year', { counts: 'months', size: 12 }],
]);

/** A day that the new month lacks becomes its last. */
export function addUnits(instant: number, { counts, size }: Unit, amount: number, zone: Zone): number {
  if (counts === 'milliseconds' || amount === 0) return instant + amount * size;
  const wall = wallClock(instant, zone);
  if (counts === 'days') wall.setUTCDate(wall.getUTCDate() + amount * size);
  else {
    const [year, month] = [PARTS.year(wall), PARTS.month(wall) + amount * size];
    wall.setUTCFullYear(year, month - 1, Math.min(wall.getUTCDate(), daysInMonth(year, month)));
  }
  return instantAt(wall.getTime(), zone, zone(instant));
}

/** MongoDB counts bins from the start of the year 2000, a Saturday, or for weeks from the first to begin in it. */
const ORIGIN = new Date(midnight(2000, 1, 1));

const originDay = (unit: Unit, startOfWeek: number) => dayNumber(ORIGIN) + (unit === WEEK ? (startOfWeek + 1) % 7 : 0);

/** Which day, week, month, quarter or year since the origin a reading falls in. */
function periodOf(wall: Date, unit: Unit, startOfWeek: number): number {
  const elapsed =
    unit.counts === 'days' ? dayNumber(wall) - originDay(unit, startOfWeek) : monthNumber(wall) - monthNumber(ORIGIN);
  return Math.floor(elapsed / unit.size);
}

/** How many of the unit's boundaries lie between two instants. `startOfWeek` is 0 for Sunday. */
export function countUnits(start: number, end: number, unit: Unit, zone: Zone, startOfWeek: number): number {
  const [from, to] = [wallClock(start, zone), wallClock(end, zone)];
  if (unit.counts !== 'milliseconds') return periodOf(to, unit, startOfWeek) - periodOf(from, unit, startOfWeek);
  const shown = Math.floor(to.getTime() / unit.size) - Math.floor(from.getTime() / unit.size);
  return shown + Math.trunc((zone(start) - zone(end)) / unit.size);
}

/** The start of the bin of `binSize` units that holds the instant. */
export function startOfBin(instant: number, unit: Unit, binSize: number, zone: Zone, startOfWeek: number): number {
  if (unit.counts === 'milliseconds') {
    const origin = instantAt(ORIGIN.getTime(), zone);
    return origin + Math.floor((instant - origin) / (binSize * unit.size)) * binSize * unit.size;
  }
  const elapsed = Math.floor(periodOf(wallClock(instant, zone), unit, startOfWeek) / binSize) * binSize * unit.size;
  const wall =
    unit.counts === 'days' ? (originDay(unit, startOfWeek) + elapsed) * DAY_MS : midnight(2000, 1 + elapsed, 1);
  return instantAt(wall, zone);
}
