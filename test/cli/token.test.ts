import { expect, test } from 'vitest';
import { findToken } from '../../src/cli/events/token.js';
import { fillBareFlags } from '../../src/cli/watch/flags.js';

const TOKEN = '826B37819D000000022B0429296E1404';
const OTHER = '826B37819D000000012B0429296E1404';
const event = (token) => ({ _id: { _data: token }, fullDocument: { _id: { _data: OTHER }, text: '{"}' } });

test.each([
  TOKEN,
  TOKEN.toLowerCase(),
  ` "${TOKEN}"\r\n`,
  `'${TOKEN}',`,
  `“${TOKEN}”`,
  `{ _data: '${TOKEN}' }`,
  `{_data:${TOKEN}}`,
  `{'_data': '${TOKEN}'}`,
  JSON.stringify(JSON.stringify({ _data: TOKEN })),
  JSON.stringify(event(TOKEN)),
  JSON.stringify(event(TOKEN), null, 2),
  JSON.stringify([event(OTHER), event(TOKEN)], null, 2),
  JSON.stringify({ resumeToken: { _data: TOKEN } }),
  JSON.stringify({ reshaped: event(OTHER), ...event(TOKEN) }),
  `${JSON.stringify(event(OTHER))}\r\n${JSON.stringify(event(TOKEN))}\r\n\r\n`,
  `${OTHER}\n${TOKEN}\n`,
])('finds the token in %j', (text) => {
  expect(findToken(text)).toBe(TOKEN);
});

test.each(['', 'token.json', '82', TOKEN.slice(0, -1), `${TOKEN}zz`, '{"_data": 5}'])('finds none in %j', (text) => {
  expect(findToken(text)).toBeUndefined();
});

test('the token of a half-written event is refused, wherever the event was cut', () => {
  const line = JSON.stringify(event(TOKEN));
  for (let length = line.indexOf(TOKEN); length < line.length; length++) {
    expect(() => findToken(`${line}\n${line.slice(0, length)}`)).toThrow(/cut off/);
  }
});

test.each([
  ['shop.orders --resume-after', 'shop.orders --resume-after \0'],
  ['shop.orders --resume-after --json', 'shop.orders --resume-after \0 --json'],
  ['shop.orders --resume-after token.json', 'shop.orders --resume-after token.json'],
  ['--limit 1 --resume-after shop.orders', '--limit 1 --resume-after \0 shop.orders'],
  [`--start-after ${TOKEN}`, `--start-after ${TOKEN}`],
  ['--before shop.orders', '--before \0 shop.orders'],
  ['--before required shop.orders', '--before required shop.orders'],
])('`watch %s` gives its words to the right flags', (typed, filled) => {
  expect(fillBareFlags(typed.split(' ')).join(' ')).toBe(filled);
});
