import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Program } from '../../../src/engine/query/regex/program.js';
import { compileRegex } from '../../../src/engine/query/regex.js';
import { codeOf } from '../arbitraries.js';

test.each([
  ['end$', '', 'end\n', 'end\n\n'],
  ['end\\z', '', 'end', 'end\n'],
  ['^two$', 'm', 'one\ntwo\nthree', 'one\rtwo'],
  ['a.b', '', 'a\rb', 'a\nb'],
  ['^.$', 's', '😀', 'ab'],
  ['a b # comment\n[ ]c', 'x', 'ab c', 'a b c'],
  ['^é[a-c]σ', 'i', 'ÉBς', 'ebσ'],
  ['^[^a]', 'i', 'b', 'A'],
  ['a(?i)b(?-i:c)', '', 'aBc', 'aBC'],
  ['^(?!admin\\.|config\\.).+', 'i', 'shop.orders', 'ADMIN.users'],
  ['(?<=a)b', '', 'ab', 'cb'],
  ['^(?P<x>a|b)(?P=x)\\1\\g{-1}$', '', 'bbbb', 'abab'],
  ['^a++b|^c*+c', '', 'aab', 'ccc'],
  ['\\Qa.b\\E+$', '', 'a.bb', 'axb'],
  ['^[]\\d[:upper:]-]+$', '', ']1A-', 'a'],
  ['^\\p{Lu}\\P{Greek}\\x41\\x{e9}\\101\\h\\R$', '', 'ÑnAéA \r\n', 'ΩωAéA \n'],
  ['^\\w\\s', '', 'a\v', 'é\u00a0'],
  ['a{,x}\\-\\_', '', 'a{,x}-_', 'a-_'],
])('/%s/%s matches %j but not %j', (pattern, flags, hit, miss) => {
  expect([hit, miss].map(compileRegex(pattern, flags).test)).toEqual([true, false]);
});

test('find gives the place and the captures of each match', () => {
  const { find } = compileRegex('(?>a)(b)?(?<last>c)', '');
  expect(find('xabc ac')).toEqual({ text: 'abc', index: 1, captures: ['b', 'c'] });
  expect(find('xabc ac', 4)).toEqual({ text: 'ac', index: 5, captures: [undefined, 'c'] });
  expect(find('xabc ac', 7)).toBeUndefined();
});

test('the prefix is only what every match must begin with', () => {
  const prefixes = ['^abc', '\\Aa\\.b+', '^ab?', '^a|b', 'abc', '(?m)^a', '(?i)^1a'];
  expect(prefixes.map((pattern) => compileRegex(pattern, '').prefix)).toEqual(['abc', 'a.', 'a', '', '', '', '1']);
});

test.each([
  ...['(', ')', '[a', '*a', 'a**', '\\', '\\y', '[b-a]', 'a{2,1}', '\\1', '\\p{Nothing}'].map((bad) => [
    bad,
    '',
    51091,
  ]),
  ['a', 'g', 51108],
  ['a\0', '', 2],
  ['(a(?R)?)', '', 115],
  ['a\\Kb', '', 115],
  ['(a)?b\\1', '', 115],
])('/%s/%s is refused with %i', (pattern, flags, code) => {
  expect(codeOf(() => compileRegex(pattern, flags))).toBe(code);
});

test('a pattern too large to compile quickly is refused', () => {
  for (const pattern of ['('.repeat(300) + ')'.repeat(300), '(a)'.repeat(10_000), '\\p{L}'.repeat(6000)]) {
    expect(codeOf(() => compileRegex(pattern, ''))).toBe(51091);
  }
});

test('a pattern that would backtrack for ever is answered, or else stopped', () => {
  const text = `${'a'.repeat(5000)}!`;
  for (const pattern of ['^(a+)+$', '(a|aa)*b', 'a*a*a*a*a*b', `${'a?'.repeat(60)}a{60}b`]) {
    expect(compileRegex(pattern, '').test(text)).toBe(false);
  }
  expect(codeOf(() => compileRegex('^(?=a)(a+)+$', '').test(text))).toBe(51156);
});

test('both engines give one answer', () => {
  const { pattern } = fc.letrec((tie) => ({
    atom: fc.oneof(
      { maxDepth: 2 },
      fc.constantFrom('a', 'B', '.', '[^a]', '\\w', '😀'),
      tie('pattern').map((inner) => `(${inner})`),
    ),
    term: fc.oneof(
      fc.tuple(tie('atom'), fc.constantFrom('', '', '*', '+?', '?', '{2}')).map((parts) => parts.join('')),
      fc.constantFrom('^', '$', '\\b', '|'),
    ),
    pattern: fc.array(tie('term'), { maxLength: 4 }).map((terms) => terms.join('')),
  }));
  const text = fc.string({ unit: fc.constantFrom('a', 'b', ' ', '\n', '😀'), maxLength: 6 }).map((each) => `${each}a`);
  const property = fc.property(pattern, fc.constantFrom('', 'i', 'm', 's'), text, (source, flags, subject) => {
    const program = new Program(source, flags);
    expect(program.linearEngine(subject).test(subject)).toBe(program.backtracking.test(subject));
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});
