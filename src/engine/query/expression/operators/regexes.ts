import { Doc } from '../../../base/bson/document.js';
import { Regex, type Value } from '../../../base/bson/value.js';
import { CommandError } from '../../../base/errors.js';
import { compileRegex, type Pattern, type RegexMatch } from '../../regex.js';
import { checkBytes, sizeOf } from '../bounds.js';
import { spend } from '../budget.js';
import { isNullish } from '../coerce.js';
import { expectString, mistyped, named } from '../operands.js';
import type { Operator, Operators, Result } from '../scope.js';
import { countCodePoints } from './strings.js';

function sourceOf(regex: Result, options: Result, name: string): Regex | undefined {
  if (!isNullish(regex) && typeof regex !== 'string' && !(regex instanceof Regex)) {
    throw mistyped(51105, `the 'regex' of ${name}`, 'a string or a regex', regex);
  }
  const flags = isNullish(options) ? undefined : expectString(options, 51106, `the 'options' of ${name}`);
  if (regex instanceof Regex) {
    if (flags === undefined) return regex;
    if (regex.flags) throw new CommandError(51107, `${name} has options in both 'regex' and 'options'`);
  }
  const pattern = regex instanceof Regex ? regex.pattern : regex;
  if (typeof pattern !== 'string') return undefined;
  if (pattern.includes('\0')) throw new CommandError(51109, `the 'regex' of ${name} cannot contain a null byte`);
  if (flags?.includes('\0')) throw new CommandError(51110, `the 'options' of ${name} cannot contain a null byte`);
  return new Regex(pattern, flags ?? '');
}

const searching = (ifNull: Value, search: (pattern: Pattern, text: string) => Value): Operator =>
  named(
    { notObject: 51103, unknown: 31024, required: { input: 31022, regex: 31023 }, optional: ['options'] },
    ({ input, regex, options }, name, scope) => {
      let last: { regex: Result; options: Result; pattern: Pattern | undefined } | undefined;
      const patternFor = (root: Doc) => {
        const [givenRegex, givenOptions] = [regex(root), options?.(root)];
        if (!last || last.regex !== givenRegex || last.options !== givenOptions) {
          const source = sourceOf(givenRegex, givenOptions, name);
          const pattern = source && compileRegex(source.pattern, source.flags, 51111);
          last = { regex: givenRegex, options: givenOptions, pattern };
        }
        return last.pattern;
      };
      // A pattern that is wrong is refused now, not at the first document.
      if (scope.isConstant(regex) && (!options || scope.isConstant(options))) patternFor(Doc.EMPTY);
      return (root) => {
        const [text, pattern] = [input(root), patternFor(root)];
        if (isNullish(text)) return ifNull;
        const subject = expectString(text, 51104, `the input of ${name}`);
        return pattern ? search(pattern, subject) : ifNull;
      };
    },
  );

const describeMatch = ({ text, captures }: RegexMatch, idx: number): Doc =>
  Doc.from({ match: text, idx, captures: captures.map((capture) => capture ?? null) });

function findFirst(pattern: Pattern, text: string): Value {
  const match = pattern.find(text);
  return match ? describeMatch(match, countCodePoints(text.slice(0, match.index))) : null;
}

function findAll(pattern: Pattern, text: string): Value {
  const found: Doc[] = [];
  let [from, counted, codePoints, bytes] = [0, 0, 0, 0];
  do {
    spend(1);
    const match = pattern.find(text, from);
    if (!match) break;
    codePoints += countCodePoints(text.slice(counted, match.index));
    counted = match.index;
    found.push(describeMatch(match, codePoints));
    bytes = checkBytes(bytes + sizeOf(found.at(-1)), '$regexFindAll');
    from = match.index + (match.text.length || ((text.codePointAt(match.index) ?? 0) > 0xffff ? 2 : 1));
  } while (from < text.length);
  return found;
}

export const REGEXES: Operators = {
  $regexFind: searching(null, findFirst),
  $regexFindAll: searching([], findAll),
  $regexMatch: searching(false, (pattern, text) => pattern.test(text)),
};
