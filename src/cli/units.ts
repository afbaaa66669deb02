import { Failure } from './failure.js';

const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
const KiB = 1024;

type Units = ReadonlyMap<string, number>;

const unitsOf = (spellings: Record<string, number>): Units =>
  new Map(Object.entries(spellings).flatMap(([names, size]) => names.split(' ').map((name) => [name, size] as const)));

const DURATION_UNITS = unitsOf({
  'ms msec millisecond milliseconds': 1,
  's sec secs second seconds': SECOND,
  'm min mins minute minutes': MINUTE,
  'h hr hrs hour hours': HOUR,
  'd day days': DAY,
  'w week weeks': 7 * DAY,
});

const SIZE_UNITS = unitsOf({
  'b byte bytes': 1,
  'k ki kib': KiB,
  'm mi mib': KiB ** 2,
  'g gi gib': KiB ** 3,
  't ti tib': KiB ** 4,
  kb: 1e3,
  mb: 1e6,
  gb: 1e9,
  tb: 1e12,
});

/** Without the spaces and quotes that a value picks up in a script, a Windows shell or a clipboard. */
export const unquote = (text: string): string =>
  text
    .trim()
    .replace(/^["'`‘“](.*)["'`’”]$/s, '$1')
    .trim();

/** Adds up terms such as `1h 30m`. Undefined unless the whole text is terms with known units. */
function sumTerms(text: string, units: Units): number | undefined {
  let total = 0;
  let length = 0;
  for (const [term, amount, unit = ''] of text.matchAll(/(\d+(?:\.\d+)?|\.\d+)\s*([a-z]+),?\s*/giy)) {
    total += Number(amount) * (units.get(unit.toLowerCase()) ?? Number.NaN);
    length += term.length;
  }
  const rounded = Math.round(total);
  return length > 0 && length === text.length && Number.isSafeInteger(rounded) ? rounded : undefined;
}

function unreadable(text: string, kind: string, examples: string): Failure {
  const problem = /^[\d.]+$/.test(text) ? 'has no unit' : `is not a ${kind}`;
  return new Failure('usage', `"${text}" ${problem}.`, `Write a ${kind} such as ${examples}.`);
}

/** Milliseconds in `48h`, `2d`, `1h30m` or `90 min`. */
export function parseDuration(input: string): number {
  const text = unquote(input);
  // Read as minutes, a month of retention would delete nearly all history.
  if (/^[\d.]+\s*M$/.test(text)) {
    throw new Failure('usage', `"${text}" could mean minutes or months.`, 'Write minutes as 30m, and a month as 30d.');
  }
  const ms = sumTerms(text, DURATION_UNITS);
  if (ms === undefined) throw unreadable(text, 'duration', '30s, 90m, 1h30m, 48h or 7d');
  return ms;
}

/** Bytes in `64MiB` or `1.5 GB`. */
export function parseSize(input: string): number {
  const text = unquote(input);
  const bytes = sumTerms(text, SIZE_UNITS);
  if (bytes === undefined) throw unreadable(text, 'size', '512KiB, 64MiB or 1GiB');
  return bytes;
}

/** Exact, so that `parseDuration` reads it back. Up to three days are counted in hours: `24h`, `1h30m`, `7d`. */
export function formatDuration(ms: number): string {
  const units = Object.entries({ d: DAY, h: HOUR, m: MINUTE, s: SECOND, ms: 1 }).slice(ms > 3 * DAY ? 0 : 1);
  let rest = Math.round(ms);
  let text = '';
  for (const [name, size] of units) {
    if (rest >= size) text += `${Math.floor(rest / size)}${name}`;
    rest %= size;
  }
  return text || '0s';
}

/** A measured span, to the precision that a person cares about: `42s`, `3h5m`. */
export function formatElapsed(ms: number): string {
  const step = ms < HOUR ? SECOND : ms <= 3 * DAY ? MINUTE : HOUR;
  return formatDuration(Math.max(0, Math.round(ms / step) * step));
}

const BINARY_UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];

/** Rounded for reading: `1.5MiB`. */
export function formatSize(bytes: number): string {
  const power = BINARY_UNITS.findLastIndex((_, power) => power === 0 || bytes >= KiB ** power);
  return `${Number((bytes / KiB ** power).toFixed(1))}${BINARY_UNITS[power]}`;
}

/** Exact, so that `parseSize` reads it back: `64MiB`, `1536KiB`. */
export function formatExactSize(bytes: number): string {
  const power = BINARY_UNITS.findLastIndex((_, power) => power === 0 || (bytes > 0 && bytes % KiB ** power === 0));
  return `${bytes / KiB ** power}${BINARY_UNITS[power]}`;
}

/** `12,000`. Loading a locale for this would slow every command's start. */
export const formatNumber = (integer: number): string => String(integer).replace(/\B(?=(\d{3})+$)/g, ',');

/** `1 range`, `12,000 ranges`. */
export const formatCount = (count: number, noun: string): string =>
  `${formatNumber(count)} ${noun}${count === 1 ? '' : 's'}`;

/** For the durations that a cluster keeps in seconds. */
export function wholeSeconds(ms: number): number {
  if (ms >= SECOND && ms % SECOND === 0) return ms / SECOND;
  throw new Failure('usage', `${formatDuration(ms)} is not allowed here. Give a whole number of seconds, at least 1s.`);
}

/** An instant in UTC, to the second. */
export const formatTime = (unixSeconds: number): string =>
  new Date(unixSeconds * SECOND).toISOString().replace('.000', '');

/** Local time, with the date only if it is not today's. */
export function formatClock(ms: number): string {
  const local = (time: Date) =>
    new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toISOString().split(/[T.]/);
  const [day, clock] = local(new Date(ms));
  return day === local(new Date())[0] ? `${clock}` : `${day} ${clock}`;
}
