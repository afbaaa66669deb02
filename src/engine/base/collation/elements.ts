import { combiningClassOf } from './decomposition.js';
import { ABSENT, CONTEXTUAL, type Context, type Contraction, type Mappings } from './mappings.js';
import { collationTables } from './tables.js';

export interface Alphabet {
  readonly root: Mappings;
  /** The language's changes to the root, which may be the root itself. */
  readonly tailoring: Mappings;
  /** Whether a run of digits is read as one number. */
  readonly isNumeric: boolean;
}

/** The lower weights of an element that has no accent and is in lower case. */
const PLAIN = 0x05000500;
/** The first bytes that ICU's tables leave free for the primary weights of numbers and of unassigned characters. */
const NUMBER_LEAD = 0x10;
const UNASSIGNED_LEAD = 0xfe;
/** As in ICU, a longer run of digits is read as several numbers. */
const DIGITS_MAX = 254;
/** How many combining marks a contraction may reach across. Unicode deems 30 more than any real text has in a row. */
const MARKS_MAX = 32;

const lengthOf = (character: number): number => (character > 0xffff ? 2 : 1);

function digitOf(character: number | undefined): number | undefined {
  if (character === undefined) return undefined;
  if (character >= 0x80) return collationTables().digits.get(character);
  return character >= 0x30 && character <= 0x39 ? character - 0x30 : undefined;
}

/** Reads a text as the collation elements of the Unicode Collation Algorithm (UTS #10), one at a time. */
export class ElementReader {
  /** The weights of the element that `next` has just read. `lower` holds all but the primary one. */
  primary = 0;
  lower = 0;

  #at = 0;
  /** The elements of the last character that have yet to be read. */
  #words: ArrayLike<number>;
  #word = 0;
  #wordsEnd = 0;
  /** The positions ahead of marks that a contraction has already taken. */
  #taken: Set<number> | undefined;

  constructor(
    private readonly alphabet: Alphabet,
    private readonly text: string,
  ) {
    this.#words = alphabet.root.words;
  }

  /** Returns false at the end of the text. */
  next(): boolean {
    while (this.#word === this.#wordsEnd) {
      if (this.#at >= this.text.length) return false;
      this.#readCharacter();
    }
    this.primary = this.#words[this.#word++] as number;
    this.lower = this.#words[this.#word++] as number;
    return true;
  }

  /** Whether what it has just read could be different if the text went on. */
  get isNearEnd(): boolean {
    return this.#at + 4 * MARKS_MAX >= this.text.length;
  }

  /** Whether the character has the same elements wherever it stands. A mark may be taken by the letter before it. */
  isIndependent(character: number): boolean {
    const { root, tailoring, isNumeric } = this.alphabet;
    if (combiningClassOf(character) > 0 || (isNumeric && digitOf(character) !== undefined)) return false;
    return (tailoring.placeOf(character) || root.placeOf(character)) !== CONTEXTUAL;
  }

  #readCharacter(): void {
    const { root, tailoring, isNumeric } = this.alphabet;
    const start = this.#at;
    const character = this.text.codePointAt(start) as number;
    if (isNumeric && digitOf(character) !== undefined) {
      this.#readNumber();
      return;
    }
    this.#at += lengthOf(character);
    if (this.#taken?.delete(start)) return;

    const mappings = tailoring.placeOf(character) === ABSENT ? root : tailoring;
    let place = mappings.placeOf(character);
    if (place === CONTEXTUAL) place = this.#placeInContext(mappings.contexts.get(character) as Context, start);
    if (place === ABSENT) this.#queue([unassignedWeight(character), PLAIN], 0, 2);
    else this.#queue(mappings.words, place + 1, mappings.words[place] as number);
  }

  #queue(words: ArrayLike<number>, first: number, count: number): void {
    this.#words = words;
    this.#word = first;
    this.#wordsEnd = first + count;
  }

  /** A number is weighed by how many digits it has, leading zeros apart, and then by each digit. */
  #readNumber(): void {
    const element = (value: number) => [NUMBER_LEAD * 2 ** 24 + ((value + 1) << 16), PLAIN];
    const digits: number[] = [];
    while (digits.length < DIGITS_MAX) {
      const character = this.text.codePointAt(this.#at);
      const digit = digitOf(character);
      if (digit === undefined) break;
      if (digit > 0 || digits.length > 0) digits.push(digit);
      this.#at += lengthOf(character as number);
    }
    const words = element(digits.length);
    for (const digit of digits) words.push(...element(digit));
    this.#queue(words, 0, words.length);
  }

  /** The mapping with the longest prefix wins, and among those the longest contraction. */
  #placeInContext({ byPrefix, prefixLengthMax }: Context, start: number): number {
    for (let length = Math.min(prefixLengthMax, start); length >= 0; length--) {
      const first = byPrefix.get(this.text.slice(start - length, start));
      const place = first ? this.#takeMarks(this.#takeContraction(first)).place : ABSENT;
      if (place !== ABSENT) return place;
    }
    return ABSENT;
  }

  #takeContraction(first: Contraction): Contraction {
    let longest = first;
    let step: Contraction | undefined = first;
    for (let at = this.#at; step?.longer && at < this.text.length; ) {
      const character = this.text.codePointAt(at) as number;
      const isTaken = this.#taken?.has(at);
      at += lengthOf(character);
      if (isTaken) continue;
      step = step.longer.get(character);
      if (!step || step.place === ABSENT) continue;
      longest = step;
      this.#at = at;
    }
    return longest;
  }

  /** A contraction reaches across marks of a lower class: to Swedish, "a" with a dot below and a ring is an "å". */
  #takeMarks(start: Contraction): Contraction {
    let longest = start;
    let skippedClass = 0;
    for (let at = this.#at, count = 0; longest.longer && count < MARKS_MAX; count++) {
      const mark = this.text.codePointAt(at) ?? 0;
      const markClass = combiningClassOf(mark);
      if (markClass === 0) break;
      if (!this.#taken?.has(at)) {
        const longer = markClass > skippedClass ? longest.longer.get(mark) : undefined;
        if (!longer || longer.place === ABSENT) skippedClass = markClass;
        else {
          longest = longer;
          this.#taken = (this.#taken ?? new Set<number>()).add(at);
        }
      }
      at += lengthOf(mark);
    }
    return longest;
  }
}

/** Characters that the tables do not know sort after all letters, by code point. No byte of a weight may be zero. */
function unassignedWeight(character: number): number {
  const [high, middle, low] = [character >> 14, (character >> 7) & 0x7f, character & 0x7f];
  return UNASSIGNED_LEAD * 2 ** 24 + (((high + 1) << 16) | ((middle + 1) << 8) | (low + 1));
}
