import { CommandError } from '../../base/errors.js';
import { TEXT_WORDS_MAX } from '../../base/limits.js';
import { stripDiacritics } from './folding.js';
import type { Language } from './languages.js';

export interface Sensitivity {
  readonly toCase: boolean;
  readonly toDiacritics: boolean;
}

/** An index holds terms without case or diacritics. */
export const INSENSITIVE: Sensitivity = { toCase: false, toDiacritics: false };

/**
 * Turns the words of one document, or of one search, into terms. It works out each different word once, and refuses
 * too many of them, which together bound the time that any text can take.
 */
export class Vocabulary {
  readonly #terms = new Map<Language, Map<string, string | null>>();
  #size = 0;

  constructor(
    private readonly sensitivity: Sensitivity,
    private readonly stopWords: 'keep' | 'drop',
  ) {}

  /** Whether any term of the text passes the test, which sees them in order until one does. */
  someTerm(text: string, language: Language, test: (term: string) => boolean): boolean {
    const terms = this.#terms.get(language) ?? new Map<string, string | null>();
    this.#terms.set(language, terms);
    return language.someWord(text, (word) => {
      let term = terms.get(word);
      if (term === undefined) {
        term = this.#termOf(word, language);
        terms.set(word, term);
      }
      return term !== null && test(term);
    });
  }

  /** How often each term occurs in the text. */
  count(text: string, language: Language): Map<string, number> {
    const counts = new Map<string, number>();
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
    // Stemmers need the diacritics, so those go last.
    const stem = language.stem(this.sensitivity.toCase ? word : folded);
    return this.sensitivity.toDiacritics ? stem : stripDiacritics(stem);
  }
}
