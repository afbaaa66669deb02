import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Doc } from '../../../src/engine/base/bson/document.js';
import {
  comparePositions,
  formatToken,
  originOf,
  parseToken,
  TokenKind,
  tokenDocument,
} from '../../../src/engine/storage/history/token.js';

const RUNS = { seed: 1, numRuns: 2000 };
const near = (...edges) => fc.tuple(fc.constantFrom(...edges), fc.nat(2)).map(([edge, offset]) => edge + offset);

const anyToken = fc.record({
  time: fc.oneof(fc.maxSafeNat(), near(0, 254, 2 ** 21 - 1, 2 ** 52 - 1, 2 ** 53 - 3)),
  index: fc.oneof(fc.nat(), near(0, 8, 254, 2 ** 31 - 1, 2 ** 32 - 3)),
  kind: fc.constantFrom(TokenKind.event, TokenKind.invalidate, TokenKind.progress),
  fragment: near(0, 8, 253),
  clusterId: fc.constant('0123456789ABCDEF'),
  origin: fc.string().map((name) => originOf(`shop.${name}`)),
});

test('tokens sort as strings in the order of the stream', () => {
  const neighbours = fc
    .tuple(anyToken, anyToken, fc.subarray(['time', 'index', 'kind']))
    .map(([a, b, same]) => [a, { ...b, ...Object.fromEntries(same.map((field) => [field, a[field]])) }]);
  fc.assert(
    fc.property(neighbours, ([a, b]) => {
      const order = comparePositions(a, b) || a.kind - b.kind || a.fragment - b.fragment;
      fc.pre(order !== 0);
      expect(formatToken(a) < formatToken(b)).toBe(order < 0);
    }),
    RUNS,
  );
});

test('a token has one size, and reads back in either letter case', () => {
  fc.assert(
    fc.property(anyToken, (token) => {
      expect(formatToken(token)).toHaveLength(72);
      expect(parseToken(tokenDocument(token))).toEqual(token);
      expect(parseToken(Doc.from({ _data: formatToken(token).toLowerCase() }))).toEqual(token);
    }),
    RUNS,
  );
});

test('a token of a later format is refused', () => {
  const text = formatToken(fc.sample(anyToken, RUNS)[0]);
  expect(() => parseToken(Doc.from({ _data: `${text.slice(0, 30)}FF${text.slice(32)}` }))).toThrow(/later version/);
});
