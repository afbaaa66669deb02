import { CommandError } from '../../base/errors.js';
import { TEXT_SEARCH_BYTES_MAX, TEXT_WORDS_MAX } from '../../base/limits.js';
import { stripDiacritics } from './folding.js';
import type { Language } from './languages.js';

export interface Sensitivity {
  readonly toCase: boolean;
  readonly toDiacritics: boolean;
}

/** An index holds terms without case or diacritics. */
export const INSENSITIVE: Sensitivity = { toCase: false, toDiacritics: false };

/** No search can have a word this long, so the rest of it is not read. */
const WORD_LENGTH_MAX = TEXT_SEARCH_BYTES_MAX + 1;

/** Stands for any term that is not sought. No word has a space. */
const OTHER = ' ';

/** The first letters of some terms. Stemmers work from the end of a word, so its stem begins with the same letter. */
export class Initials {
  readonly #letters: ReadonlySet<string | undefined>;

  constructor(terms: Iterable<string>) {
    this.#letters = new Set(Array.from(terms, (term) => term[0]));
  }

  /** Only plain letters and digits are judged, since diacritics and apostrophes may be dropped. */
  allows(word: string, language: Language): boolean {
    // The Turkish stemmer can cut a word down to one letter, and then changes that letter too.
    return this.#letters.has(word[0]) || !/^[a-z0-9]/.test(word) || language.name === 'turkish';
  }
}

/**
 * Turns the words of one document, or of one search, into terms. It works out each different word once, and refuses
 * too many of them, which together bound the time that any text can take.
 */
export class Vocabulary {
  readonly #terms = new Map<Language, Map<string, string | null>>();
  #size = 0;

  /** @param sought Given, the words that cannot have one of these terms are spared stemming, and count as `OTHER`. */
  constructor(
    private readonly sensitivity: Sensitivity,
    private readonly stopWords: 'keep' | 'drop',
    private readonly sought?: Initials,
  ) {}

  /** Whether any term of the text passes the test, which sees them in order until one does. */
  someTerm(text: string, language: Language, test: (term: string) => boolean): boolean {
    const terms = this.#terms.get(language) ?? new Map<string, string | null>();
    this.#terms.set(language, terms);
    return language.someWord(text, (word) => {
      let term = terms.get(word);
      if (term === undefined) {
        term = this.#termOf(word.slice(0, WORD_LENGTH_MAX), language);
        terms.set(word, term);
      }
      return term !== null && test(term);
    });
  }

  /** Adds up how often each term occurs in the text. */
  count(text: string, language: Language, counts = new Map<string, number>()): Map<string, number> {
    this.someTerm(text, language, (term) => {
      counts.set(term, (counts.get(term) ?? 0) + 1);
      return false;
    });
    return counts;
  }

  #termOf(word: string, language: Language): string | null {
    if (++this.#size > TEXT_WORDS_MAX) {
      throw new CommandError(16732, `A text index takes at most ${TEXT_WORDS_MAX} different words from a document`);
    }
    const folded = language.foldCase(word);
    if (this.stopWords === 'drop' && language.isStopWord(folded)) return null;
    if (this.sought && !this.sought.allows(folded, language)) return OTHER;
    // Stemmers need the diacritics, so those go last.
    const stem = language.stem(this.sensitivity.toCase ? word : folded);
    return this.sensitivity.toDiacritics ? stem : stripDiacritics(stem);
  }
}
