import { ACCENTED, CASED, DIACRITICS } from './unicode.js';

// Unicode promises that the case pairs and the decomposition of a character never change once it has them. So for the
// characters of our own tables, every runtime gives the same results.

const NOT_ASCII = /[^\0-\x7f]/;
const CASED_CHARACTER = new RegExp(`[${CASED}]`, 'gu');
const MARKED_CHARACTER = new RegExp(`[${ACCENTED}${DIACRITICS}]`, 'gu');
const DIACRITIC = new RegExp(`[${DIACRITICS}]`, 'gu');
const CHEROKEE = /[\u13a0-\u13fd\uab70-\uabbf]/;

/** The tables bound what is remembered. */
function memoized(convert: (character: string) => string): (character: string) => string {
  const known = new Map<string, string>();
  return (character) => known.get(character) ?? (known.set(character, convert(character)).get(character) as string);
}

/** Going by way of the capital joins the variants of a small letter, such as the two sigmas. */
const foldCharacter = memoized((character) => {
  const capital = character.toUpperCase();
  if (CHEROKEE.test(character)) return capital;
  return (capital.length === character.length ? capital : character).toLowerCase();
});

const stripCharacter = memoized((character) => character.normalize('NFD').replace(DIACRITIC, '').normalize('NFC'));

export const foldCase = (text: string): string =>
  NOT_ASCII.test(text) ? text.replace(CASED_CHARACTER, foldCharacter) : text.toLowerCase();

/** Turkish has an i with a dot and one without, in both cases. */
export const foldTurkishCase = (text: string): string => foldCase(text.replaceAll('I', 'ı').replaceAll('İ', 'i'));

export const stripDiacritics = (text: string): string => text.replace(MARKED_CHARACTER, stripCharacter);
