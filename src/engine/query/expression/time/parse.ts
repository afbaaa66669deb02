import { formatValue } from '../../../base/bson/format.js';
import { CommandError } from '../../../base/errors.js';
import { daysInMonth, indexOfName, isoMidnight, MONTH_NAMES, midnight, timeOfDay } from './calendar.js';
import { specifierIn } from './format.js';
import { DAY_MS, findZone, HOUR_MS, instantAt, MINUTE_MS, UTC, type Zone } from './zone.js';

/** The text of each part of a date, as a pattern's named groups found it. */
type Found = Readonly<Record<string, string | undefined>>;

const ZONE = String.raw`(?:GMT|UTC)?[+-]\d\d?(?::?\d\d)?|[a-z]{1,5}`;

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
  ['z', ['zone', ZONE]],
  ['Z', ['offsetMinutes', String.raw`[+-]\d{1,4}`]],
]);

const READERS = new Map([...SPECIFIERS].map(([key, [part, source]]) => [key, { part, at: new RegExp(source, 'iy') }]));

export function checkParseFormat(format: string): string {
  for (const [, letter] of format.matchAll(/%(.?)/gs)) specifierIn(READERS, letter as string);
  return format;
}

function findByFormat(text: string, format: string): Found | undefined {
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

const WEEKDAY = '(?:(?:sun|mon|tue|wed|thu|fri|sat)[a-z]*,? )?';
const DAY = String.raw`(?<day>\d\d?)(?:st|nd|rd|th)?`;
const YEAR = String.raw`(?<year>\d{4})`;
const TIME = String.raw`(?:(?:T|,? )(?<hour>\d\d?)(?::?(?<minute>\d\d)(?::?(?<second>\d\d)(?:\.(?<fraction>\d+))?)?|(?= ?[ap]m)|(?<=T\d\d))(?: ?(?<half>[ap])m)?)?`;

/** The ways of writing a date that are read without a format. */
const FREE_FORMS = [
  String.raw`${YEAR}[-/](?<month>\d\d?|[a-z]+)[-/]${DAY}`,
  String.raw`${YEAR}(?<month>\d\d)(?<day>\d\d)`,
  String.raw`${YEAR}-(?<month>\d\d)(?<firstDay>)`,
  String.raw`(?<month>\d\d?)/${DAY}/${YEAR}`,
  String.raw`${DAY}[-.](?<month>\d\d?)[-.]${YEAR}`,
  `${DAY}[- ](?<month>[a-z]+)[-, ] ?${YEAR}`,
  `(?<month>[a-z]+)[.]? ${DAY},? ${YEAR}`,
  `(?<month>[a-z]+) ${YEAR}(?<firstDay>)`,
].map((date) => new RegExp(`^${WEEKDAY}${date}${TIME}(?: ?(?<zone>${ZONE}))?$`, 'i'));

function findFreely(text: string): Found | undefined {
  const tidy = text.trim().replace(/\s+/g, ' ');
  for (const form of FREE_FORMS) {
    const found = form.exec(tidy)?.groups;
    if (found) return found.firstDay === undefined ? found : { ...found, day: '1' };
  }
  return undefined;
}

/** Hours ahead of UTC. */
const ABBREVIATIONS = new Map(
  Object.entries({
    Z: 0,
    UT: 0,
    UTC: 0,
    GMT: 0,
    WET: 0,
    WEST: 1,
    BST: 1,
    CET: 1,
    CEST: 2,
    EET: 2,
    EEST: 3,
    MSK: 3,
  }).concat(Object.entries({ JST: 9, EST: -5, EDT: -4, CST: -6, CDT: -5, MST: -7, MDT: -6, PST: -8, PDT: -7 })),
);

function zoneOf({ zone, offsetMinutes }: Found): Zone | undefined {
  if (zone === undefined) return () => Number(offsetMinutes) * MINUTE_MS;
  const hours = ABBREVIATIONS.get(zone.toUpperCase());
  if (hours !== undefined) return () => hours * HOUR_MS;
  const offset = zone.replace(/^[a-z]+/i, '').replace(/^([+-])(\d(?::?\d\d)?)$/, '$10$2');
  return offset === '' ? undefined : findZone(offset);
}

/** NaN unless the parts name a day that the calendar has. */
function dayOf(found: Found): number {
  const year = Number(found.year);
  if (found.isoYear !== undefined || found.isoWeek !== undefined || found.isoDay !== undefined) {
    const week = Number(found.isoWeek ?? 1);
    const isValid = week >= 1 && week <= 53 && (found.year ?? found.month ?? found.day) === undefined;
    return isValid ? isoMidnight(Number(found.isoYear), week, Number(found.isoDay ?? 1)) : NaN;
  }
  if (found.daysIntoYear !== undefined) return midnight(year, 1, 1) + Number(found.daysIntoYear) * DAY_MS;
  const month = Number(found.month) || indexOfName(MONTH_NAMES, found.month ?? '') + 1;
  const day = Number(found.day);
  return month >= 1 && month <= 12 && day >= 1 && day <= daysInMonth(year, month) ? midnight(year, month, day) : NaN;
}

function timeOf({ hour = '0', minute = '0', second = '0', fraction = '', half }: Found): number {
  const [hours, minutes, seconds] = [Number(hour), Number(minute), Number(second)];
  if (hours > (half ? 12 : 23) || minutes > 59 || seconds > 59) return NaN;
  const afternoon = half?.toLowerCase() === 'p' ? 12 : 0;
  return timeOfDay(half ? (hours % 12) + afternoon : hours, minutes, seconds, Number(`${fraction}000`.slice(0, 3)));
}

/** The instant that the text names. It may give its own zone, or take `zone`, but not both. */
export function parseDate(text: string, format?: string, zone?: Zone): number {
  const failure = (problem: string) =>
    new CommandError('ConversionFailure', `Error parsing date string ${formatValue(text)}; ${problem}`);
  const found = format === undefined ? findFreely(text) : findByFormat(text, format);
  if (!found) throw failure(format === undefined ? 'give its format' : `its format is not ${formatValue(format)}`);
  const wall = dayOf(found) + timeOf(found);
  if (Number.isNaN(wall)) throw failure('the date is incomplete or does not exist');
  if ((found.zone ?? found.offsetMinutes) === undefined) return instantAt(wall, zone ?? UTC);
  if (zone && zone !== UTC) throw failure('it has a time zone, so it cannot be given another');
  const own = zoneOf(found);
  if (!own) throw failure('its time zone is not known');
  return instantAt(wall, own);
}
