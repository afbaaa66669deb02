import { Doc } from '../../../bson/document.js';
import { Regex, type Value } from '../../../bson/value.js';
import { CommandError } from '../../../errors.js';
import { compileRegex, type Pattern, type RegexMatch } from '../../regex.js';
import { checkBytes, sizeOf } from '../bounds.js';
import { isNullish } from '../coerce.js';
import { expectString, mistyped, named } from '../operands.js';
import type { Operators, Result, Scope } from '../scope.js';

const SIGNATURE = {
  notObject: 51103,
  unknown: 31024,
  required: { input: 31022, regex: 31023 },
  optional: ['options'],
} as const;

/** `withoutInput` is the result when the input or the pattern is null. */
const searching = (withoutInput: Value, search: (pattern: Pattern, text: string, scope: Scope) => Value) =>
  named(SIGNATURE, ({ input, regex, options }, name, scope) => {
    let last: { source: string; flags: string; pattern: Pattern } | undefined;
    return (root) => {
      const text = input(root);
      const given = readPattern(regex(root), options?.(root), name);
      if (!isNullish(text)) expectString(text, 51104, `the input of ${name}`);
      if (!given) return withoutInput;
      if (last?.source !== given.source || last.flags !== given.flags) {
        last = { ...given, pattern: compileRegex(given.source, given.flags, 51111) };
      }
      return typeof text === 'string' ? search(last.pattern, text, scope) : withoutInput;
    };
  });

function readPattern(regex: Result, options: Result, name: string): { source: string; flags: string } | undefined {
  const flags = isNullish(options) ? '' : expectString(options, 51106, `the options of ${name}`);
  if (isNullish(regex)) return undefined;
  if (typeof regex === 'string') return { source: regex, flags };
  if (!(regex instanceof Regex)) throw mistyped(51105, `the regex of ${name}`, 'a string or a regex', regex);
  if (regex.flags && !isNullish(options))
    throw new CommandError(51107, `${name} has options both in its regex and beside it`);
  return { source: regex.pattern, flags: regex.flags || flags };
}

/** Each match in turn, with its place counted in code points. */
function* matchesOf(pattern: Pattern, text: string): Generator<Doc> {
  let [counted, idx] = [0, 0];
  const widthAt = (at: number) => ((text.codePointAt(at) ?? 0) > 0xffff ? 2 : 1);
  let found: RegexMatch | undefined = pattern.find(text);
  while (found) {
    const { index: start, captures } = found;
    const end = start + found.text.length;
    for (; counted < start; idx++) counted += widthAt(counted);
    yield Doc.from({ match: found.text, idx, captures: captures.map((capture) => capture ?? null) });
    const next = end > start ? end : end + widthAt(end);
    found = next < text.length ? pattern.find(text, next) : undefined;
  }
}

export const REGEXES: Operators = {
  $regexMatch: searching(false, (pattern, text) => pattern.test(text)),
  $regexFind: searching(null, (pattern, text) => matchesOf(pattern, text).next().value ?? null),
  $regexFindAll: searching([], (pattern, text, { budget }) => {
    const matches: Doc[] = [];
    let bytes = 0;
    for (const match of matchesOf(pattern, text)) {
      budget.spend(1);
      bytes = checkBytes(bytes + sizeOf(match), '$regexFindAll');
      matches.push(match);
    }
    return matches;
  }),
};
