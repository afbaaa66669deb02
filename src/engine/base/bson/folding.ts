import { countWhile } from '../structures/sorted.js';
import { Doc } from './document.js';
import { Rank, rankOf, textOf } from './order.js';
import { isArray, type Opaque, type Value } from './value.js';

// Intl compares strings and gives no keys for them, which an index needs. So a string is spelled out again in an
// alphabet that has one member for each base letter, and a member is found by comparisons alone. Strings that a
// collation finds equal answer every comparison alike, so they get one spelling, whatever the language's rules are.

export type Fold = (text: string) => string;

type Compare = (a: string, b: string) => number;

/** Strings that begin with the same so many letters share a spelling. */
const LETTERS_MAX = 256;
/** Enough of a string to spell that many letters, each with its accents. */
const CHARACTERS_MAX = 16 * LETTERS_MAX;
const IGNORABLE_RUN_MAX = 8;

/** Has no weight, and keeps two letters from being read as one, as Czech reads "ch". */
const SEPARATOR = '\u034f';
/** Sorts after every letter. */
const LAST = '\uffff';

const PRINTABLE_ASCII = /^[ -~]*$/;

const characters = (first: number, last: number): string[] =>
  Array.from({ length: last - first + 1 }, (_, at) => String.fromCodePoint(first + at));

const LETTER_PAIRS = characters(0x41, 0x5a).flatMap((first, _, all) => all.map((second) => first + second));

/** In order, without those that equal an earlier candidate or that stand for several letters, as "ß" does. */
function alphabetOf(candidates: string[], compare: Compare): string[] {
  const alphabet: string[] = [];
  for (const candidate of candidates.sort(compare)) {
    const last = alphabet.at(-1);
    if (compare(candidate, last === undefined ? '' : last + SEPARATOR + LAST) > 0) alphabet.push(candidate);
  }
  return alphabet;
}

const everyCandidate = (): string[] => [
  ...[...characters(0x20, 0xfffc), ...characters(0x1f300, 0x1faff)].filter((each) =>
    /[^\p{Cn}\p{Co}\p{Cs}]/u.test(each),
  ),
  ...LETTER_PAIRS,
];

/** Whether ASCII text is spelled by its capitals, as it is unless a language has rules of its own for it. */
function spellsByCapitals(compare: Compare): boolean {
  const ascii = characters(0x20, 0x7e);
  const capitals = new Set(ascii.map((each) => each.toUpperCase()));
  const alphabet = alphabetOf([...ascii, ...LETTER_PAIRS], compare);
  return alphabet.length === capitals.size && alphabet.every((letter) => capitals.has(letter));
}

/** Every comparison copies its strings, so a long one is cut. Padding with ignorable characters does not move the cut. */
function beginningOf(text: string, compare: Compare): string {
  if (text.length <= CHARACTERS_MAX) return text;
  const ignorable = new Set<string>();
  let beginning = '';
  let run = 0;
  for (const character of text) {
    if (!ignorable.has(character) && compare(character, '') === 0) ignorable.add(character);
    run = ignorable.has(character) ? run + 1 : 0;
    if (run <= IGNORABLE_RUN_MAX) beginning += character;
    if (beginning.length >= CHARACTERS_MAX) break;
  }
  return beginning;
}

function spell(text: string, alphabet: readonly string[], compare: Compare): string {
  let spelled = '';
  for (let count = 0; count < LETTERS_MAX; count++) {
    const letter = alphabet[countWhile(alphabet, (each) => compare(spelled + each, text) <= 0) - 1];
    // The text has ended, or has come to a character that the alphabet lacks.
    if (letter === undefined || compare(spelled + letter + SEPARATOR + LAST, text) <= 0) break;
    spelled += letter + SEPARATOR;
  }
  return spelled.replaceAll(SEPARATOR, '');
}

/** Gives equal strings the same result. Those that differ only in accents or case get the same one too. */
export function foldFor(languageTag: string, ignorePunctuation: boolean, isNumeric: boolean): Fold {
  const { compare } = new Intl.Collator(languageTag, { sensitivity: 'base', ignorePunctuation });
  let alphabet: string[] | undefined;
  let hasPlainAscii: boolean | undefined;
  const withoutZeros = (text: string) => text.replace(/\p{Nd}/gu, (digit) => (compare(digit, '0') === 0 ? '' : digit));
  return (given) => {
    // As numbers, "007" and "7" are equal.
    const text = isNumeric ? withoutZeros(given) : given;
    hasPlainAscii ??= spellsByCapitals(compare);
    if (hasPlainAscii && PRINTABLE_ASCII.test(text)) return text.slice(0, LETTERS_MAX).toUpperCase();
    alphabet ??= alphabetOf(everyCandidate(), compare);
    return spell(beginningOf(text, compare), alphabet, compare);
  };
}

/** With every string in it folded, at any depth. */
export function foldValue(value: Value, fold: Fold): Value {
  if (rankOf(value) === Rank.string) return fold(textOf(value as string | Opaque));
  if (isArray(value)) return value.map((element) => foldValue(element, fold));
  return value instanceof Doc ? Doc.of(value.fields.map(([name, inner]) => [name, foldValue(inner, fold)])) : value;
}
