/** Inclusive ranges of code points. */
export type Ranges = readonly (readonly [from: number, to: number])[];

const CODE_POINT_MAX = 0x10ffff;

/** From the first and last character of each range, in ascending order. */
const between = (...pairs: string[]): Ranges => pairs.map((pair) => [pair.charCodeAt(0), pair.charCodeAt(1)]);

export const ANY: Ranges = [[0, CODE_POINT_MAX]];
export const NEWLINE = between('\n\n');
export const VERTICAL_SPACE = between('\n\r', '\x85\x85', '\u2028\u2029');
const WORD = between('09', 'AZ', '__', 'az');
const SPACE = between('\t\r', '  ');

/** What `\d` and its kind stand for. As in MongoDB, digits, words and `\s` are ASCII. */
export const ESCAPE_CLASSES = new Map<string, Ranges>([
  ['d', between('09')],
  ['w', WORD],
  ['s', SPACE],
  ['v', VERTICAL_SPACE],
  [
    'h',
    [0x09, 0x20, 0xa0, 0x1680, 0x180e, 0x2000, 0x202f, 0x205f, 0x3000].map((at) => [at, at === 0x2000 ? 0x200a : at]),
  ],
]);

export const POSIX_CLASSES = new Map<string, Ranges>([
  ['alnum', between('09', 'AZ', 'az')],
  ['alpha', between('AZ', 'az')],
  ['ascii', between('\0\x7f')],
  ['blank', between('\t\t', '  ')],
  ['cntrl', between('\0\x1f', '\x7f\x7f')],
  ['digit', between('09')],
  ['graph', between('!~')],
  ['lower', between('az')],
  ['print', between(' ~')],
  ['punct', between('!/', ':@', '[`', '{~')],
  ['space', SPACE],
  ['upper', between('AZ')],
  ['word', WORD],
  ['xdigit', between('09', 'AF', 'af')],
]);

/** `ranges` must be ascending and apart. */
export function complement(ranges: Ranges): Ranges {
  const starts = [0, ...ranges.map(([, to]) => to + 1)];
  const gaps = starts.map((from, at) => [from, (ranges[at]?.[0] ?? CODE_POINT_MAX + 1) - 1] as const);
  return gaps.filter(([from, to]) => from <= to);
}

const CASED_CODE_POINT_MAX = 0x1e943;
const DOTLESS_I = 0x131;
let caseGroups: Map<number, number[]> | undefined;

/** Each letter that has other cases, with all of them. */
function groupCases(): Map<number, number[]> {
  const groups = new Map<number, number[]>();
  for (let code = 0; code <= CASED_CODE_POINT_MAX; code++) {
    const letter = String.fromCodePoint(code);
    const upper = letter.toUpperCase();
    const folded = (upper.length === letter.length ? upper : letter).toLowerCase();
    if (folded === letter || folded.length !== letter.length || code === DOTLESS_I) continue;
    const lower = folded.codePointAt(0) as number;
    const group = groups.get(lower) ?? [lower];
    group.push(code);
    groups.set(lower, group).set(code, group);
  }
  return groups;
}

/** Cases are spelled out because PCRE can ignore case in part of a pattern, and JavaScript cannot. */
export function inAnyCase(from: number, to: number): Ranges {
  caseGroups ??= groupCases();
  const groups = caseGroups;
  const letters = from === to ? [from] : [...groups.keys()].filter((code) => code >= from && code <= to);
  const others = letters.flatMap((code) => groups.get(code) ?? []).filter((code) => code < from || code > to);
  return [[from, to], ...others.map((code) => [code, code] as const)];
}
