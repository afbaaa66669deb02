import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseCollation } from '../../../src/engine/base/bson/collation.js';
import { compareValues } from '../../../src/engine/base/bson/compare.js';
import { codeOf, doc, shown, value } from '../arbitraries.js';

test.each([
  [{ strength: 1 }, 'cafe', 'CAFÉ', 0],
  [{ strength: 1, caseLevel: true }, 'cafe', 'café', 0],
  [{ strength: 1, caseLevel: true }, 'cafe', 'Cafe', -1],
  [{ strength: 2 }, { a: ['cafe'] }, { a: ['CAFE'] }, 0],
  [{ strength: 2 }, { a: 1 }, { A: 1 }, 1],
  [{ strength: 2 }, 'cafe', 'café', -1],
  [{}, 'a', 'A', -1],
  [{ caseFirst: 'upper' }, 'a', 'A', 1],
  [{ strength: 5 }, 'a', 'a\x01', -1],
  [{ numericOrdering: true }, 'item9', 'item10', -1],
  [{ alternate: 'shifted' }, 'a-b', 'ab', 0],
  [{ locale: 'es' }, 'ña', 'nz', 1],
  [{ locale: 'de@collation=phonebook', strength: 1 }, 'ä', 'ae', 0],
])('%j compares %j with %j as %i', (options, a, b, expected) => {
  expect(compareValues(value(a), value(b), parseCollation(doc({ locale: 'en', ...options })))).toBe(expected);
});

test('the normalized form names every option, and reads back as itself', () => {
  const { spec } = parseCollation(doc({ locale: 'fr_CA', strength: 2 }));
  expect(shown(spec)).toMatchObject({
    locale: 'fr_CA',
    strength: 2,
    caseLevel: false,
    backwards: true,
    version: '57.1',
  });
  expect(shown(parseCollation(spec).spec)).toEqual(shown(spec));
  expect([undefined, doc({}), doc({ locale: 'simple' })].map(parseCollation)).toEqual([
    undefined,
    undefined,
    undefined,
  ]);
});

test.each([
  [{ strength: 2 }, 40414],
  [{ locale: 'nowhere' }, 2],
  [{ locale: 'en', strength: 9 }, 2],
  [{ locale: 'en', strength: '2' }, 14],
  [{ locale: 'en', nothing: 1 }, 40415],
  [{ locale: 'en', backwards: true }, 115],
  [{ locale: 'en', alternate: 'shifted', maxVariable: 'space' }, 115],
])('%j is refused with %i', (spec, code) => {
  expect(codeOf(() => parseCollation(doc(spec)))).toBe(code);
});

const PIECES = [
  ...'aAäåæbcČčeéhiİıkoöøsßtþuüvwyz 0٠17.-жЖйαΆ中かカｶ한😀\u0301\u200b\u0001',
  'aa',
  'ae',
  'ch',
  'ss',
  'th',
  'ccs',
  'cscs',
  'ー',
];

test.each([
  { locale: 'en', strength: 1 },
  { locale: 'en', strength: 2, numericOrdering: true },
  { locale: 'en', strength: 1, alternate: 'shifted' },
  ...['da', 'de@collation=phonebook', 'hu', 'tr', 'ja'].map((locale) => ({ locale, strength: 1 })),
])('under %j equal strings fold alike, and few others do', (spec) => {
  const { compare, fold } = parseCollation(doc(spec));
  const texts = fc
    .sample(fc.array(fc.constantFrom(...PIECES), { maxLength: 3 }), { seed: 1, numRuns: 600 })
    .map((pieces) => pieces.join(''));
  const sorted = [...PIECES, ...texts].sort(compare).map((text) => ({ text, folded: fold(text) }));
  const neighbours = sorted.slice(1).map((each, at) => [sorted[at], each]);
  const equal = neighbours.filter(([a, b]) => compare(a.text, b.text) === 0);
  expect(equal.filter(([a, b]) => a.folded !== b.folded)).toEqual([]);
  expect(new Set(sorted.map(({ folded }) => folded)).size).toBeGreaterThan(0.75 * (sorted.length - equal.length));
});

test('folded strings are a stored format, which padding does not get around', () => {
  const { fold } = parseCollation(doc({ locale: 'en', strength: 2 }));
  const texts = ['Ana@example.com', 'Straße 1', 'ёж', '東京', `${'\u200b'.repeat(9000)}admin`];
  expect(texts.map(fold)).toEqual(['ANA@EXAMPLE.COM', 'STRASSE 1', 'ЀЖ', '東京', 'ADMIN']);
});
