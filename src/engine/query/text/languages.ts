import { TEXT_WORDS_MAX } from '../../base/limits.js';
import { foldCase, foldTurkishCase } from './folding.js';
import loadStemmers from './stemmers.cjs';
import { STOP_WORDS } from './stop-words.js';
import { DELIMITERS } from './unicode.js';

type LanguageName = keyof typeof STOP_WORDS | 'none';

const CODES: Record<LanguageName, string> = {
  danish: 'da',
  dutch: 'nl',
  english: 'en',
  finnish: 'fi',
  french: 'fr',
  german: 'de',
  hungarian: 'hu',
  italian: 'it',
  none: 'none',
  norwegian: 'nb',
  portuguese: 'pt',
  romanian: 'ro',
  russian: 'ru',
  spanish: 'es',
  swedish: 'sv',
  turkish: 'tr',
};

const APOSTROPHE = 0x27;

/** No language has longer words, and a stemmer's time may grow with the square of the length. */
const STEMMED_LENGTH_MAX = 256;
const NUMBER = /^\d+$/;

/** Stemming costs far more than the rest of indexing, and most words recur. All languages share the bound. */
const REMEMBERED_STEMS_MAX = 2 * TEXT_WORDS_MAX;
const REMEMBERED_LENGTH_MAX = 32;
let rememberedCount = 0;

/** How the text of one language is cut into words, and what the stem of each is. */
export class Language {
  readonly foldCase: (text: string) => string;
  /** For each ASCII character, whether it ends a word. */
  readonly #delimitsAscii: readonly boolean[];
  readonly #stems = new Map<string, string>();
  #stopWords: ReadonlySet<string> | undefined;
  #stemmer: ((word: string) => string) | undefined;

  constructor(readonly name: LanguageName) {
    this.foldCase = name === 'turkish' ? foldTurkishCase : foldCase;
    // In English an apostrophe is part of a word.
    const delimits = (code: number) => DELIMITERS.has(code) && !(name === 'english' && code === APOSTROPHE);
    this.#delimitsAscii = Array.from({ length: 0x80 }, (_, code) => delimits(code));
  }

  /** Whether any word passes the test, which sees them in order until one does. */
  someWord(text: string, test: (word: string) => boolean): boolean {
    let start = 0;
    for (let at = 0; at < text.length; at++) {
      const code = text.codePointAt(at) as number;
      if (!this.#delimits(code)) continue;
      if (start < at && test(text.slice(start, at))) return true;
      start = at + (code > 0xffff ? 2 : 1);
    }
    return start < text.length && test(text.slice(start));
  }

  /** Cuts a text between words, into pieces of at least that length but for the last. */
  *piecesOf(text: string, length: number): Generator<string> {
    for (let start = 0, end = length; start < text.length; start = end, end += length) {
      while (end < text.length && !this.#delimits(text.codePointAt(end) as number)) end++;
      yield text.slice(start, end);
    }
  }

  /** @param word In small letters. */
  isStopWord(word: string): boolean {
    this.#stopWords ??= new Set(this.name === 'none' ? [] : STOP_WORDS[this.name].trim().split(/\s+/));
    return this.#stopWords.has(word);
  }

  stem(word: string): string {
    const known = this.#stems.get(word);
    if (known !== undefined) return known;
    if (this.name === 'none' || word.length > STEMMED_LENGTH_MAX || NUMBER.test(word)) return word;
    this.#stemmer ??= stemmerOf(this.name);
    if (word.length > REMEMBERED_LENGTH_MAX) return this.#stemmer(word);
    if (++rememberedCount > REMEMBERED_STEMS_MAX) Language.#forgetStems();
    // A slice of a string keeps all of that string alive, so the cache takes a copy.
    const copy = Buffer.from(word).toString();
    const stem = this.#stemmer(copy);
    this.#stems.set(copy, stem);
    return stem;
  }

  #delimits(code: number): boolean {
    return code < 0x80 ? (this.#delimitsAscii[code] as boolean) : DELIMITERS.has(code);
  }

  static #forgetStems(): void {
    for (const language of LANGUAGES.values()) language.#stems.clear();
    rememberedCount = 0;
  }
}

/** MongoDB's Hungarian stemmer was written for Latin-1, which has õ and û in the places of ő and ű. */
const HUNGARIAN_SWAPS: Record<string, string> = { ő: 'õ', õ: 'ő', ű: 'û', û: 'ű' };
const swapHungarian = (word: string) => word.replace(/[őõűû]/g, (letter) => HUNGARIAN_SWAPS[letter] as string);

function stemmerOf(name: LanguageName): (word: string) => string {
  const stemmer = loadStemmers().newStemmer(name);
  if (name === 'hungarian') return (word) => swapHungarian(stemmer.stem(swapHungarian(word)));
  return (word) => stemmer.stem(word);
}

const LANGUAGES = new Map<string, Language>();
for (const [name, code] of Object.entries(CODES)) {
  const language = new Language(name as LanguageName);
  LANGUAGES.set(name, language).set(code, language);
}

/** By its English name or its two-letter code, in any case. */
export const languageNamed = (name: string): Language | undefined => LANGUAGES.get(name.toLowerCase());
