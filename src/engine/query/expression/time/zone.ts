import { formatValue } from '../../../base/bson/format.js';
import { CommandError } from '../../../base/errors.js';

export const SECOND_MS = 1000;
export const MINUTE_MS = 60 * SECOND_MS;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

/** The span of a JavaScript date, less room for any zone's offset: some 270,000 years either side of 1970. */
const CALENDAR_MS_MAX = 8.64e15 - 400 * DAY_MS;

export function checkInCalendar(millis: number): number {
  if (Math.abs(millis) <= CALENDAR_MS_MAX) return millis;
  throw new CommandError('Overflow', 'date operators work within 270,000 years of 1970');
}

/** A time zone: how far its clocks are ahead of UTC at an instant, in milliseconds. */
export type Zone = (instant: number) => number;

export const UTC: Zone = () => 0;

/** A date whose UTC fields are what the zone's clocks show at that instant. */
export const wallClock = (instant: number, zone: Zone): Date => new Date(instant + zone(checkInCalendar(instant)));

/** A time that clocks skip moves on by the gap. One that they show twice is the later, unless `offset` fits it. */
export function instantAt(wall: number, zone: Zone, offset?: number): number {
  checkInCalendar(wall);
  const fitting = [offset, zone(wall + DAY_MS)].find((each) => each !== undefined && zone(wall - each) === each);
  return wall - (fitting ?? zone(wall - DAY_MS));
}

function parseOffset(text: string): number | undefined {
  const [, sign, hours, minutes = 0, seconds = 0] = /^([+-])(\d\d)(?::?(\d\d)(?::(\d\d))?)?$/.exec(text) ?? [];
  if (!sign) return undefined;
  return Number(`${sign}1`) * (Number(hours) * HOUR_MS + Number(minutes) * MINUTE_MS + Number(seconds) * SECOND_MS);
}

/** Keyed in lower case, as `Intl` ignores case, so that it can hold no more than the zones that there are. */
const zones = new Map<string, Zone>([
  ['utc', UTC],
  ['gmt', UTC],
]);

const CACHED_DAYS_MAX = 4096;

function olsonZone(timeZone: string): Zone {
  const format = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
  const ask = (instant: number) => parseOffset(format.format(instant).split('GMT')[1] ?? '') ?? 0;
  // Asking takes microseconds, and on nearly every day the answer holds from one midnight to the next.
  const atMidnight = new Map<number, number>();
  const atStartOf = (day: number) => {
    if (atMidnight.size > CACHED_DAYS_MAX) atMidnight.clear();
    if (!atMidnight.has(day)) atMidnight.set(day, ask(day * DAY_MS));
    return atMidnight.get(day) as number;
  };
  return (instant) => {
    const day = Math.floor(instant / DAY_MS);
    return atStartOf(day) === atStartOf(day + 1) ? atStartOf(day) : ask(instant);
  };
}

/** From an Olson name such as `Europe/Madrid`, or an offset such as `+05:30`, `+0530` or `+05`. */
export function findZone(name: string): Zone | undefined {
  const offset = parseOffset(name);
  if (offset !== undefined) return offset === 0 ? UTC : () => offset;
  const key = name.toLowerCase();
  try {
    if (!zones.has(key)) zones.set(key, olsonZone(name));
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
  }
  return zones.get(key);
}

export function zoneNamed(name: string): Zone {
  const zone = findZone(name);
  if (zone) return zone;
  throw new CommandError(40485, `unrecognized time zone identifier: ${formatValue(name)}`);
}
