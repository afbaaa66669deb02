import type { Doc } from '../../base/bson/document.js';
import { runToEnd } from '../../base/structures/sliced.js';
import type { Passage, TextFields } from './fields.js';
import { stripDiacritics } from './folding.js';
import type { Language } from './languages.js';
import type { TextQuery } from './query.js';
import { INSENSITIVE, Initials, type Sensitivity, Vocabulary } from './vocabulary.js';

/** A `$text` query against the fields of one index. */
export class TextSearch {
  /** The terms to look up in the index. Every match has one of them. */
  readonly terms: readonly string[];
  readonly #indexed: ReadonlySet<string>;
  readonly #initials: Initials;
  readonly #wanted: ReadonlySet<string>;
  readonly #unwanted: ReadonlySet<string>;
  readonly #scores = new WeakMap<Doc, readonly number[]>();
  readonly #phrases = new Map<Language, readonly string[]>();

  constructor(
    readonly query: TextQuery,
    private readonly fields: TextFields,
  ) {
    const termsOf = (words: string, sensitivity: Sensitivity) =>
      new Set(new Vocabulary(sensitivity, 'drop').count(words, query.language ?? fields.language).keys());
    this.#indexed = termsOf(query.wanted.words, INSENSITIVE);
    this.terms = [...this.#indexed].sort();
    this.#initials = new Initials(this.terms);
    this.#wanted = termsOf(query.wanted.words, query.sensitivity);
    this.#unwanted = termsOf(query.unwanted.words, query.sensitivity);
  }

  /** A match has a wanted term, every wanted phrase, and nothing that is unwanted. */
  matches(doc: Doc): boolean {
    const { sensitivity } = this.query;
    const passages = this.fields.passagesOf(doc);
    if (!this.#hasRightPhrases(passages)) return false;
    if (!hasAny(this.#indexed, passages, this.#indexVocabulary())) return false;
    const isSensitive = sensitivity.toCase || sensitivity.toDiacritics;
    if (isSensitive && !hasAny(this.#wanted, passages, new Vocabulary(sensitivity, 'keep'))) return false;
    return this.#unwanted.size === 0 || !hasAny(this.#unwanted, passages, new Vocabulary(sensitivity, 'keep'));
  }

  /** The document's score for each of `terms`. */
  termScoresOf(doc: Doc): readonly number[] {
    let scores = this.#scores.get(doc);
    if (!scores) {
      const all = runToEnd(this.fields.scoresOf(doc, this.#indexVocabulary()));
      scores = this.terms.map((term) => all.get(term) ?? 0);
      this.#scores.set(doc, scores);
    }
    return scores;
  }

  scoreOf(doc: Doc): number {
    return this.termScoresOf(doc).reduce((sum, score) => sum + score, 0);
  }

  #indexVocabulary(): Vocabulary {
    return new Vocabulary(INSENSITIVE, 'drop', this.#initials);
  }

  /** As in MongoDB, a phrase is any part of one string, and may begin or end inside a word. */
  #hasRightPhrases(passages: readonly Passage[]): boolean {
    const { wanted, unwanted } = this.query;
    if (wanted.phrases.length + unwanted.phrases.length === 0) return true;
    const found = new Set<number>();
    for (const { text, language } of passages) {
      const folded = this.#fold(text, language);
      for (const [at, phrase] of this.#phrasesIn(language).entries()) {
        if (found.has(at) || !folded.includes(phrase)) continue;
        if (at >= wanted.phrases.length) return false;
        found.add(at);
      }
    }
    return found.size === wanted.phrases.length;
  }

  /** The wanted phrases and then the unwanted ones, folded as a text of that language is. */
  #phrasesIn(language: Language): readonly string[] {
    const { wanted, unwanted } = this.query;
    const phrases =
      this.#phrases.get(language) ??
      [...wanted.phrases, ...unwanted.phrases].map((phrase) => this.#fold(phrase, language));
    this.#phrases.set(language, phrases);
    return phrases;
  }

  #fold(text: string, language: Language): string {
    const { toCase, toDiacritics } = this.query.sensitivity;
    const cased = toCase ? text : language.foldCase(text);
    return toDiacritics ? cased : stripDiacritics(cased);
  }
}

const hasAny = (terms: ReadonlySet<string>, passages: readonly Passage[], vocabulary: Vocabulary): boolean =>
  passages.some(({ text, language }) => vocabulary.someTerm(text, language, (term) => terms.has(term)));
