import fc from 'fast-check';
import { expect, test } from 'vitest';
import { maskUri } from '../../src/cli/client/connection.js';
import { parseMoment } from '../../src/cli/events/moment.js';
import { formatDuration, formatExactSize, formatSize, parseDuration, parseSize } from '../../src/cli/units.js';

test.each([
  ['48h', 172_800_000],
  ['2d', 172_800_000],
  ['2 Days', 172_800_000],
  [' "48H"\r\n', 172_800_000],
  ['1h30m', 5_400_000],
  ['1H30M', 5_400_000],
  ['90 min', 5_400_000],
  ['1.5h', 5_400_000],
  ['1 hour, 30 minutes', 5_400_000],
  ['250ms', 250],
  ['1w', 604_800_000],
])('the duration %j is %i ms', (text, ms) => {
  expect(parseDuration(text)).toBe(ms);
});

test.each([
  ['48', /has no unit/],
  ['1M', /minutes or months/],
  ...['', 'h', '1h30', '-1h', '1,5h', '1 month', '1 constructor', '1e3s', '9999999999999999d'].map((text) => [
    text,
    /not a duration/,
  ]),
])('the duration %j is refused', (text, message) => {
  expect(() => parseDuration(text)).toThrow(message);
});

test('sizes take binary and decimal units, and no bare number', () => {
  expect(['64MiB', '64 mib', '64M', '1.5KiB', '2MB'].map(parseSize)).toEqual([2 ** 26, 2 ** 26, 2 ** 26, 1536, 2e6]);
  expect(() => parseSize('65536')).toThrow(/has no unit/);
  expect([0, 1023, 1536, 2 ** 26].map(formatSize)).toEqual(['0B', '1023B', '1.5KiB', '64MiB']);
});

test('a setting reads back as it is printed', () => {
  expect([86_400_000, 172_800_000, 604_800_000, 5_400_000].map(formatDuration)).toEqual(['24h', '48h', '7d', '1h30m']);
  fc.assert(
    fc.property(fc.maxSafeNat(), fc.nat(20), (amount, shift) => {
      const bytes = (amount % 2 ** 30) * 2 ** shift;
      expect(parseDuration(formatDuration(amount))).toBe(amount);
      expect(parseSize(formatExactSize(bytes))).toBe(bytes);
    }),
    { seed: 1 },
  );
});

const NOW = Date.parse('2026-03-01T10:00:00.250Z');
const SECONDS = Math.floor(NOW / 1000);

test.each([
  ['10m', { seconds: SECONDS - 600, wallMs: NOW - 600_000 }],
  ['10 minutes ago', { seconds: SECONDS - 600, wallMs: NOW - 600_000 }],
  ['+5s', { seconds: SECONDS + 5, wallMs: NOW + 5000 }],
  ['2026-03-01T10:00:00Z', { seconds: SECONDS }],
  ['2026-03-01 11:00+01:00', { seconds: SECONDS }],
  ['2026-03-01T10:00:00.250Z', { seconds: SECONDS, wallMs: NOW }],
  ['2026-03-01', { seconds: new Date(2026, 2, 1).getTime() / 1000 }],
  ['{"$timestamp":{"t":17,"i":3}}', { seconds: 17, increment: 3 }],
  ['Timestamp({ t: 17, i: 3 })', { seconds: 17, increment: 3 }],
])('the time %j', (text, moment) => {
  expect(parseMoment(text, NOW)).toEqual(moment);
});

test.each(['10', '2026-02-30', '01/02/2026', 'yesterday', ''])('the time %j is refused', (text) => {
  expect(() => parseMoment(text, NOW)).toThrow(/no unit|not a time/);
});

test.each([
  ['mongodb://ana:s3cret@a:1,b:2/?tlsCertificateKeyFilePassword=x', 'mongodb://ana:****@a:1,b:2'],
  ['mongodb://ana:p@ss/w?rd@a:1', 'mongodb://ana:****@a:1'],
  ['ana:s3cret@a:1', 'ana:****@a:1'],
  ['mongodb://a:1', 'mongodb://a:1'],
])('%s is printed without its secrets', (uri, printed) => {
  expect(maskUri(uri)).toBe(printed);
});
