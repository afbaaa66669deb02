import { formatValue } from '../../../base/bson/format.js';
import { CommandError } from '../../../base/errors.js';
import { DATE_TEXT_LENGTH_MAX } from '../../../base/limits.js';
import { DAY_NAMES, daysInMonth, indexOfName, isoMidnight, MONTH_NAMES, midnight, timeOfDay } from './calendar.js';
import { specifierIn } from './format.js';
import { type DateParts, findFreely, ZONE_PATTERN } from './free-form.js';
import { DAY_MS, findZone, HOUR_MS, instantAt, MINUTE_MS, SECOND_MS, UTC, type Zone } from './zone.js';

/** For each specifier, the part that it reads and what that looks like. */
const SPECIFIERS = new Map<string, readonly [part: string, pattern: string]>([
  ['%', ['percent', '%']],
  ['b', ['month', '[a-z]+']],
  ['B', ['month', '[a-z]+']],
  ['d', ['day', String.raw`\d\d?`]],
  ['G', ['isoYear', String.raw`\d{1,4}`]],
  ['H', ['hour', String.raw`\d\d?`]],
  ['j', ['daysIntoYear', String.raw`\d{1,3}`]],
  ['L', ['fraction', String.raw`\d{1,3}`]],
  ['m', ['month', String.raw`\d\d?`]],
  ['M', ['minute', String.raw`\d\d`]],
  ['S', ['second', String.raw`\d\d`]],
  ['u', ['isoDay', '[1-7]']],
  ['V', ['isoWeek', String.raw`\d\d?`]],
  ['Y', ['year', String.raw`\d{1,4}`]],
  ['z', ['zone', ZONE_PATTERN]],
  ['Z', ['offsetMinutes', String.raw`[+-]\d{1,4}`]],
]);

const READERS = new Map([...SPECIFIERS].map(([key, [part, source]]) => [key, { part, at: new RegExp(source, 'iy') }]));

export function checkParseFormat(format: string): string {
  for (const [, letter] of format.matchAll(/%(.?)/gs)) specifierIn(READERS, letter as string);
  return format;
}

function findByFormat(text: string, format: string): DateParts | undefined {
  const found: Record<string, string> = {};
  let at = 0;
  for (const [piece, letter] of format.matchAll(/%(.?)|[^%]+/gs)) {
    if (letter === undefined) {
      if (!text.startsWith(piece, at)) return undefined;
      at += piece.length;
      continue;
    }
    const reader = specifierIn(READERS, letter);
    reader.at.lastIndex = at;
    const [read] = reader.at.exec(text) ?? [];
    if (read === undefined) return undefined;
    found[reader.part] = read;
    at += read.length;
  }
  return at === text.length ? found : undefined;
}

/** By their hours ahead of UTC. One that several zones share means what it does in MongoDB. */
const ZONES_BY_OFFSET: readonly [hours: number, abbreviations: string][] = [
  [-11, 'SST'],
  [-10, 'HST'],
  [-9, 'AKST'],
  [-8, 'PST AKDT'],
  [-7, 'MST PDT'],
  [-6, 'CST MDT'],
  [-5, 'EST CDT'],
  [-4, 'AST EDT'],
  [-3.5, 'NST'],
  [-3, 'ADT'],
  [0, 'Z UT UTC UCT GMT WET'],
  [1, 'CET MET BST WEST WAT'],
  [2, 'EET CEST MEST CAT SAST IST'],
  [3, 'MSK EEST EAT IDT'],
  [4, 'MSD'],
  [5, 'PKT'],
  [7, 'WIB'],
  [8, 'HKT AWST WITA'],
  [9, 'JST WIT'],
  [9.5, 'ACST'],
  [10, 'AEST GST'],
  [10.5, 'ACDT'],
  [11, 'AEDT'],
  [12, 'NZST'],
  [13, 'NZDT'],
];

const ABBREVIATIONS = new Map(
  ZONES_BY_OFFSET.flatMap(([hours, names]) => names.split(' ').map((name) => [name, hours] as const)),
);

function zoneOf({ zone, offsetMinutes }: DateParts): Zone | undefined {
  if (zone === undefined) return () => Number(offsetMinutes) * MINUTE_MS;
  const hours = ABBREVIATIONS.get(zone.toUpperCase());
  if (hours !== undefined) return () => hours * HOUR_MS;
  const offset = zone.replace(/^[a-z]+/i, '').replace(/^([+-])(\d(?::?\d\d)?)$/, '$10$2');
  return offset === '' ? undefined : findZone(offset);
}

/** NaN unless the parts name a day that the calendar has. */
function dayOf(found: DateParts): number {
  const year = Number(found.year);
  if (found.isoYear !== undefined || found.isoWeek !== undefined || found.isoDay !== undefined) {
    const week = Number(found.isoWeek ?? 1);
    const isValid = week >= 1 && week <= 53 && (found.year ?? found.month ?? found.day) === undefined;
    return isValid ? isoMidnight(Number(found.isoYear), week, Number(found.isoDay ?? 1)) : NaN;
  }
  if (found.daysIntoYear !== undefined) return midnight(year, 1, 1) + Number(found.daysIntoYear) * DAY_MS;
  const month = Number(found.month) || indexOfName(MONTH_NAMES, found.month?.replace(/^sept$/i, 'sep') ?? '') + 1;
  const day = Number(found.day);
  return month >= 1 && month <= 12 && day >= 1 && day <= daysInMonth(year, month) ? midnight(year, month, day) : NaN;
}

/** As in MongoDB, the name of a weekday that disagrees with the date means the next such day. */
function onWeekday(day: number, weekday: string | undefined): number {
  return weekday ? day + ((indexOfName(DAY_NAMES, weekday) + 7 - new Date(day).getUTCDay()) % 7) * DAY_MS : day;
}

function timeOf({ hour = '0', minute = '0', second = '0', fraction = '', half }: DateParts): number {
  const [hours, minutes, seconds] = [Number(hour), Number(minute), Number(second)];
  if (hours > (half ? 12 : 23) || minutes > 59 || seconds > 59) return NaN;
  const afternoon = half?.toLowerCase() === 'p' ? 12 : 0;
  return timeOfDay(half ? (hours % 12) + afternoon : hours, minutes, seconds, Number(`${fraction}000`.slice(0, 3)));
}

const EPOCH_SECONDS = /^\s*@(-?\d{1,12}(?:\.\d{1,6})?)\s*$/;

/** The instant that the text names. It may give its own zone, or take `zone`, but not both. */
export function parseDate(text: string, format?: string, zone?: Zone): number {
  const failure = (problem: string) =>
    new CommandError('ConversionFailure', `Error parsing date string ${formatValue(text)}; ${problem}`);
  if (text.length > DATE_TEXT_LENGTH_MAX) throw failure(`it has more than ${DATE_TEXT_LENGTH_MAX} characters`);
  const [, epochSeconds] = (format === undefined && EPOCH_SECONDS.exec(text)) || [];
  if (epochSeconds) return Math.round(Number(epochSeconds) * SECOND_MS);
  const found = format === undefined ? findFreely(text) : findByFormat(text, format);
  if (!found) throw failure(format === undefined ? 'give its format' : `its format is not ${formatValue(format)}`);
  const wall = onWeekday(dayOf(found), found.weekday) + timeOf(found);
  if (Number.isNaN(wall)) throw failure('the date is incomplete or does not exist');
  if ((found.zone ?? found.offsetMinutes) === undefined) return instantAt(wall, zone ?? UTC);
  if (zone && zone !== UTC) throw failure('it has a time zone, so it cannot be given another');
  const own = zoneOf(found);
  if (!own) throw failure('its time zone is not known');
  return instantAt(wall, own);
}
