import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseCollation, storedCollation } from '../../../src/engine/base/bson/collation.js';
import { compareValues } from '../../../src/engine/base/bson/compare.js';
import { collationTables } from '../../../src/engine/base/collation/tables.js';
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
  [{ locale: 'ja' }, 'あ', 'ア', 0],
  [{ locale: 'ja', strength: 4 }, 'あ', 'ア', -1],
  [{ locale: 'en_US_POSIX' }, 'Z', 'a', -1],
  [{ backwards: true }, 'côte', 'coté', -1],
  [{ alternate: 'shifted', maxVariable: 'space' }, 'a b', 'ab', 0],
  [{ alternate: 'shifted', maxVariable: 'space' }, 'a-b', 'ab', -1],
  [{ alternate: 'shifted', strength: 4 }, 'a-b', 'ab', -1],
  [{ normalization: false }, 'a\u0301\u0323', 'a\u0323\u0301', -1],
  [{ normalization: true }, 'a\u0301\u0323', 'a\u0323\u0301', 0],
  [{ locale: 'sv', strength: 1 }, 'a\u0323\u030a', 'å', 0],
  [{ strength: 1 }, '\u{1faea}', '\u{1faef}', -1],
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
  [{ locale: 'en', backwards: true, strength: 1 }, 2],
  [{ locale: 'en', caseFirst: 'upper', strength: 2 }, 2],
  [{ locale: 'da', caseFirst: 'lower', strength: 2 }, 2],
  [{ locale: 'zh@collation=big5han' }, 115],
])('%j is refused with %i', (spec, code) => {
  expect(codeOf(() => parseCollation(doc(spec)))).toBe(code);
});

test('what is listed for any locale and strength is accepted again', () => {
  for (const locale of collationTables().locales.keys()) {
    for (const strength of locale.includes('@') ? [] : [1, 2, 3]) {
      const spec = codeOf(() => parseCollation(doc({ locale })))
        ? undefined
        : parseCollation(doc({ locale, strength })).spec;
      if (spec) expect(parseCollation(spec).spec.toBytes().equals(spec.toBytes()), locale).toBe(true);
    }
  }
});

test('a stored variant that ICU has dropped still opens', () => {
  expect(storedCollation(doc({ locale: 'zh@collation=big5han', strength: 1 })).compare('a', 'A')).toBe(0);
});

// Only characters that Unicode has long had, on which every release of ICU agrees.
const PIECES = [
  ...'aAäåæbcČčeéhiİıkoöøsßtþuüvwyz 0٠17.-жЖйαΆかカｶー한😀กเ\u0301\u0323\u030a\u200b\u0001',
  ...['aa', 'Aa', 'ae', 'ch', 'ss', 'th', 'ccs', 'cscs', 'l·', '007', 'a'.repeat(59), 'A'.repeat(61)],
];
const texts = fc
  .sample(fc.array(fc.constantFrom(...PIECES), { maxLength: 4 }), { seed: 1, numRuns: 1500 })
  .map((pieces) => pieces.join(''));

test.each([
  [{ locale: 'en' }, 'en', {}],
  [{ locale: 'en', strength: 1 }, 'en', { sensitivity: 'base' }],
  [{ locale: 'en', strength: 1, caseLevel: true }, 'en', { sensitivity: 'case' }],
  [{ locale: 'en', strength: 2, numericOrdering: true }, 'en', { sensitivity: 'accent', numeric: true }],
  [{ locale: 'en', alternate: 'shifted', caseFirst: 'upper' }, 'en', { ignorePunctuation: true, caseFirst: 'upper' }],
  [{ locale: 'de@collation=phonebook' }, 'de-u-co-phonebk', {}],
  ...['cs', 'da', 'fr_CA', 'hu', 'ja', 'ko', 'ru', 'th', 'tr', 'vi'].map((locale) => [
    { locale },
    locale.replace('_', '-'),
    {},
  ]),
])('keys and comparisons under %j order texts as Intl does', (spec, tag, options) => {
  const { compare, key } = parseCollation(doc({ ...spec, normalization: true }));
  const expected = new Intl.Collator(tag, options).compare;
  const sorted = texts.toSorted(expected);
  const wrong = sorted.slice(1).filter((b, at) => {
    const a = sorted[at];
    const isRightKey = expected(a, b) === 0 ? key(a) === key(b) : key(a) < key(b) && !key(b).startsWith(key(a));
    return !isRightKey || compare(a, b) !== expected(a, b);
  });
  expect(wrong).toEqual([]);
});

test('keys are a stored format: neither the tables nor their use may change without a migration', () => {
  const digest = (content) => createHash('sha256').update(content).digest('hex').slice(0, 16);
  const specs = [
    { locale: 'en', strength: 2 },
    { locale: 'ja', strength: 5, caseLevel: true, numericOrdering: true, alternate: 'shifted', backwards: true },
  ];
  const keys = specs.flatMap((spec) =>
    [...PIECES, '東京', '\u{1faea}', '\u{50000}'].map(parseCollation(doc(spec)).key),
  );
  expect(digest(readFileSync('data/collation.tables'))).toBe('75e02bb2bd4ed3ab');
  expect(digest(keys.join(''))).toBe('8138fbd28ff04d59');
});
