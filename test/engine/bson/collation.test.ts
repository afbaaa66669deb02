import { expect, test } from 'vitest';
import { parseCollation } from '../../../src/engine/bson/collation.js';
import { compareValues } from '../../../src/engine/bson/compare.js';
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
