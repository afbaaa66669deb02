import { brotliDecompressSync } from 'node:zlib';
import type { Table } from './tables.js';

/** A step through the characters of a contraction, such as the "ch" of Czech. */
export interface Contraction {
  /** Where the elements of the characters so far are in `words`, or 0 if they are only the start of a contraction. */
  place: number;
  longer: Map<number, Contraction> | undefined;
}

/** The mappings of a character whose weights depend on its neighbours. */
export interface Context {
  /** By the text that must come before the character. The empty prefix is always there. */
  readonly byPrefix: Map<string, Contraction>;
  prefixLengthMax: number;
}

/** What `placeOf` returns for a character that the table lacks, and for one that has a `Context`. */
export const ABSENT = 0;
export const CONTEXTUAL = -1;

const PAGE_BITS = 8;
const PAGE_MASK = (1 << PAGE_BITS) - 1;
const PAGE_COUNT = 0x110000 >> PAGE_BITS;
const EMPTY_PAGE = new Int32Array(PAGE_MASK + 1);

/**
 * A table's mappings from characters to collation elements, indexed for look-up. `words` holds one record for each:
 *
 *     prefix length | text length | prefix | text | number of weights | weights
 *
 * The prefix and the text are code points. An element takes two words, in ICU's layout: its primary weight, then its
 * secondary weight (16 bits), its case (2), and its tertiary weight (6 and 6) around its quaternary weight (2).
 */
export class Mappings {
  static readonly #loaded = new Map<Table, Mappings>();

  readonly words: Uint32Array;
  readonly contexts = new Map<number, Context>();
  readonly #pages = new Array<Int32Array>(PAGE_COUNT).fill(EMPTY_PAGE);

  static of(table: Table): Mappings {
    const mappings = Mappings.#loaded.get(table) ?? new Mappings(table);
    Mappings.#loaded.set(table, mappings);
    return mappings;
  }

  private constructor({ mappings }: Table) {
    const words = new Uint32Array(Uint8Array.from(brotliDecompressSync(mappings)).buffer);
    this.words = words;
    for (let record = 0; record < words.length; ) {
      const text = record + 2 + (words[record] as number);
      const place = text + (words[record + 1] as number);
      const character = words[text] as number;
      // A character's own record comes before those that involve its neighbours.
      if (place === record + 3) this.#set(character, place);
      else this.#addInContext(character, words.subarray(record + 2, text), words.subarray(text + 1, place), place);
      record = place + 1 + (words[place] as number);
    }
  }

  /** Where a character's number of weights is in `words`. */
  placeOf(character: number): number {
    return (this.#pages[character >> PAGE_BITS] as Int32Array)[character & PAGE_MASK] as number;
  }

  #set(character: number, place: number): void {
    const number = character >> PAGE_BITS;
    if (this.#pages[number] === EMPTY_PAGE) this.#pages[number] = EMPTY_PAGE.slice();
    (this.#pages[number] as Int32Array)[character & PAGE_MASK] = place;
  }

  #addInContext(character: number, before: Uint32Array, after: Uint32Array, place: number): void {
    const context = ensure(this.contexts, character, () => ({
      byPrefix: new Map([['', newContraction(this.placeOf(character))]]),
      prefixLengthMax: 0,
    }));
    this.#set(character, CONTEXTUAL);
    const prefix = String.fromCodePoint(...before);
    context.prefixLengthMax = Math.max(context.prefixLengthMax, prefix.length);
    let contraction = ensure(context.byPrefix, prefix, newContraction);
    for (const next of after) {
      contraction.longer ??= new Map();
      contraction = ensure(contraction.longer, next, newContraction);
    }
    contraction.place = place;
  }
}

const newContraction = (place = ABSENT): Contraction => ({ place, longer: undefined });

function ensure<K, V>(map: Map<K, V>, key: K, create: () => V): V {
  if (!map.has(key)) map.set(key, create());
  return map.get(key) as V;
}
