import { Doc } from '../../base/bson/document.js';
import { formatValue } from '../../base/bson/format.js';
import { isArray, type Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import type { Sliced } from '../../base/structures/sliced.js';
import { type Language, languageNamed } from './languages.js';
import { INSENSITIVE, Vocabulary } from './vocabulary.js';

/** One string of a document that a text index covers. */
export interface Passage {
  readonly text: string;
  readonly language: Language;
  readonly weight: number;
}

export const ALL_FIELDS = '$**';

/** What a term gains by being the whole of a string. */
const WHOLE_STRING_BONUS = 1.1;

/** Stemming this many characters of new words takes a few milliseconds. */
const PIECE_LENGTH = 2048;

/** The strings that a text index reads from each document, and how it scores their terms. */
export class TextFields {
  readonly language: Language;
  /** The top-level fields that it reads. `undefined` is all of them. */
  readonly inputs: readonly string[] | undefined;
  readonly #languageField: string;
  readonly #coversAll: boolean;
  /** By dotted path. */
  readonly #weights: ReadonlyMap<string, number>;
  /** The paths of the subdocuments that hold covered fields. */
  readonly #parents = new Set<string>();

  /** @param spec The index, as `listIndexes` shows it. */
  constructor(spec: Doc) {
    const weights = spec.get('weights') as Doc;
    this.language = languageNamed(spec.get('default_language') as string) as Language;
    this.#languageField = spec.get('language_override') as string;
    this.#coversAll = weights.get(ALL_FIELDS) !== undefined;
    this.#weights = new Map(weights.with(ALL_FIELDS, undefined).fields as [string, number][]);
    const paths = [...this.#weights.keys()];
    for (const path of paths) {
      for (let dot = path.indexOf('.'); dot >= 0; dot = path.indexOf('.', dot + 1))
        this.#parents.add(path.slice(0, dot));
    }
    const roots = paths.map((path) => path.split('.', 1)[0] as string);
    this.inputs = this.#coversAll ? undefined : [...roots, this.#languageField];
  }

  /** Throws if the document names a language that there is not. */
  passagesOf(doc: Doc): Passage[] {
    const passages: Passage[] = [];
    this.#visitDocument(doc, '', this.language, passages);
    return passages;
  }

  /**
   * The score of each term of a document, by MongoDB's formula. In each string, every repetition of a term counts half
   * as much as the one before, and a term counts for up to twice as much the more of the string it makes up.
   */
  *scoresOf(doc: Doc, vocabulary = new Vocabulary(INSENSITIVE, 'drop')): Sliced<Map<string, number>> {
    const scores = new Map<string, number>();
    for (const { text, language, weight } of this.passagesOf(doc)) {
      const counts = new Map<string, number>();
      for (const piece of language.piecesOf(text, PIECE_LENGTH)) {
        vocabulary.count(piece, language, counts);
        yield;
      }
      let total = 0;
      for (const count of counts.values()) total += count;
      for (const [term, count] of counts) {
        const frequency = 2 - 2 ** (1 - count);
        const density = (0.5 * count) / total + 0.5;
        const bonus = term.length === text.length && term === asciiLowerCase(text) ? WHOLE_STRING_BONUS : 1;
        scores.set(term, (scores.get(term) ?? 0) + weight * frequency * density * bonus);
      }
    }
    return scores;
  }

  #visitDocument(doc: Doc, prefix: string, inherited: Language, passages: Passage[]): void {
    const language = languageOf(doc.get(this.#languageField)) ?? inherited;
    for (const [name, value] of doc.fields) {
      if (name.includes('.') || (this.#coversAll && name === this.#languageField)) continue;
      const path = prefix + name;
      if (this.#coversAll || this.#weights.has(path) || this.#parents.has(path)) {
        this.#visit(value, path, language, passages);
      }
    }
  }

  #visit(value: Value, path: string, language: Language, passages: Passage[]): void {
    if (typeof value === 'string') {
      const weight = this.#weights.get(path) ?? Number(this.#coversAll);
      if (weight) passages.push({ text: value, language, weight });
    } else if (value instanceof Doc) {
      if (this.#coversAll || !this.#weights.has(path)) this.#visitDocument(value, `${path}.`, language, passages);
    } else if (isArray(value)) {
      for (const element of value) {
        if (this.#coversAll || !isArray(element)) this.#visit(element, path, language, passages);
      }
    }
  }
}

const asciiLowerCase = (text: string): string => text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());

function languageOf(name: Value | undefined): Language | undefined {
  if (name === undefined) return undefined;
  if (typeof name !== 'string') {
    throw new CommandError(17261, 'found language override field in document with non-string type');
  }
  const language = languageNamed(name);
  if (!language) throw new CommandError(17262, `language override unsupported: ${formatValue(name)}`);
  return language;
}
