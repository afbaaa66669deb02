import { CommandError } from '../errors.js';
import { COLLATED_LENGTH_MAX } from '../limits.js';
import { combiningClassOf, decompose } from './decomposition.js';
import { type Alphabet, ElementReader } from './elements.js';
import { Level } from './key-levels.js';
import { Mappings } from './mappings.js';
import { rootTable, type Table } from './tables.js';

/** By the names that MongoDB gives them. */
export interface CollatorOptions {
  readonly caseLevel: boolean;
  readonly caseFirst: 'off' | 'upper' | 'lower';
  readonly strength: number;
  readonly numericOrdering: boolean;
  readonly alternate: 'non-ignorable' | 'shifted';
  readonly maxVariable: 'punct' | 'space';
  readonly normalization: boolean;
  readonly backwards: boolean;
}

/** The primary weight of U+FFFE, which separates fields and is never ignored. */
const SEPARATOR = 0x02000000;
const COMMON_SECONDARY = 0x05000000;
/** The lower weights of a plain lower-case letter. */
const PLAIN = 0x05000500;
/** Above the primary weight of every character that `shifted` moves to the fourth level. */
const COMMON_QUATERNARY = 0xfc000000;

/** Latin, Greek and Cyrillic. */
const COMMON_CHARACTER_COUNT = 0x500;
/** Stands for the end of a text, and is below every primary weight. */
const ENDED = 1;

/** Long texts nearly always differ within this many characters, and then the rest of them is not read. */
const HEAD_LENGTH = 8192;

/** Normalizing reorders the marks that follow a letter, so a text is cut only before a letter. */
function headOf(text: string): string {
  if (text.length <= HEAD_LENGTH) return text;
  let end = HEAD_LENGTH;
  while (end > 0 && !isLetterStart(text, end)) end--;
  return text.slice(0, end);
}

function isLetterStart(text: string, at: number): boolean {
  const first = decompose(String.fromCodePoint(text.codePointAt(at) as number)).codePointAt(0) as number;
  return (first < 0xdc00 || first > 0xdfff) && combiningClassOf(first) === 0;
}

const [primaries, secondaries, cases, tertiaries, quaternaries, codePoints] = Array.from(
  { length: 6 },
  () => new Level(),
) as [Level, Level, Level, Level, Level, Level];

/** Orders strings by the Unicode Collation Algorithm, as ICU does. */
export class Collator {
  #alphabet: Alphabet | undefined;
  #simplePrimaries: Uint32Array | undefined;
  /** Characters with primary weights up to this one count only at the fourth level. */
  readonly #lastShifted: number;

  constructor(
    private readonly table: Table,
    private readonly options: CollatorOptions,
  ) {
    const lastVariable = options.maxVariable === 'space' ? table.lastSpace : table.lastPunctuation;
    this.#lastShifted = options.alternate === 'shifted' ? lastVariable : 0;
  }

  /** Agrees with the order of the keys. Most strings differ in an early letter, and then no key is made. */
  compare(a: string, b: string): number {
    this.#simplePrimaries ??= this.#findSimplePrimaries();
    const simple = this.#simplePrimaries;
    for (let at = 0; at < a.length || at < b.length; at++) {
      const primary = at < a.length ? simple[a.charCodeAt(at)] : ENDED;
      const other = at < b.length ? simple[b.charCodeAt(at)] : ENDED;
      if (!primary || !other) break;
      if (primary !== other) return primary < other ? -1 : 1;
    }
    return this.#compareInFull(a, b);
  }

  #compareInFull(a: string, b: string): number {
    const left = this.#read(headOf(a));
    const right = this.#read(headOf(b));
    for (;;) {
      const primary = this.#nextPrimary(left);
      const other = this.#nextPrimary(right);
      if ((a.length > HEAD_LENGTH && left.isNearEnd) || (b.length > HEAD_LENGTH && right.isNearEnd)) break;
      if (primary !== other) return this.#reordered(primary) < this.#reordered(other) ? -1 : 1;
      if (primary === 0) break;
    }
    const [leftKey, rightKey] = [this.key(a), this.key(b)];
    return leftKey === rightKey ? 0 : leftKey < rightKey ? -1 : 1;
  }

  /**
   * A string of characters from U+0001 to U+00FF that sorts as the text does. Texts have the same key exactly if they
   * are equal, and no key is the start of another. This is a stored format.
   */
  key(text: string): string {
    if (text.length <= COLLATED_LENGTH_MAX) return this.keyOfAnyLength(text);
    throw new CommandError(17280, `A collation takes strings of at most ${COLLATED_LENGTH_MAX} characters`);
  }

  keyOfAnyLength(text: string): string {
    const { strength, caseLevel } = this.options;
    primaries.begin();
    secondaries.begin(COMMON_SECONDARY);
    cases.begin(this.#caseWeight(PLAIN));
    tertiaries.begin(this.#tertiaryWeight(PLAIN));
    quaternaries.begin(COMMON_QUATERNARY);
    this.#weigh(this.#read(text));
    if (strength >= 2) primaries.append(secondaries);
    if (caseLevel) primaries.append(cases);
    if (strength >= 3) primaries.append(tertiaries);
    if (strength >= 4) primaries.append(quaternaries);
    if (strength === 5) primaries.append(codePointsOf(text));
    return primaries.finish();
  }

  /** The tables are loaded here, so that a node with a collated collection starts no slower. */
  #read(text: string): ElementReader {
    const { numericOrdering, normalization } = this.options;
    this.#alphabet ??= {
      root: Mappings.of(rootTable()),
      tailoring: Mappings.of(this.table),
      isNumeric: numericOrdering,
    };
    return new ElementReader(this.#alphabet, normalization ? decompose(text) : text);
  }

  /** The primary weight of each common character that has exactly one, whatever its neighbours are. Others have 0. */
  #findSimplePrimaries(): Uint32Array {
    return Uint32Array.from({ length: COMMON_CHARACTER_COUNT }, (_, code) => {
      const text = String.fromCharCode(code);
      const reader = this.#read(text);
      const isSimple = reader.isIndependent(code) && (!this.options.normalization || decompose(text) === text);
      const primary = isSimple ? this.#nextPrimary(reader) : 0;
      return this.#nextPrimary(reader) === 0 ? this.#reordered(primary) : 0;
    });
  }

  /** Returns 0 at the end of the text. */
  #nextPrimary(reader: ElementReader): number {
    while (reader.next()) if (reader.primary !== 0 && !this.#isShifted(reader.primary)) return reader.primary;
    return 0;
  }

  /** Adds each element's weights to the levels that count. */
  #weigh(reader: ElementReader): void {
    const { strength, caseLevel, backwards } = this.options;
    const accents: number[] | undefined = backwards ? [] : undefined;
    let followsShifted = false;
    while (reader.next()) {
      const { primary, lower } = reader;
      if (primary !== 0) {
        followsShifted = this.#isShifted(primary);
        if (!followsShifted) primaries.add(this.#reordered(primary));
        else if (strength >= 4) quaternaries.addCompressed(this.#reordered(primary));
      }
      // The accents of a shifted character are ignored with it.
      if (followsShifted || lower === 0) continue;
      const secondary = (lower & 0xffff0000) >>> 0;
      if (strength >= 2 && secondary !== 0) {
        if (accents) accents.push(secondary);
        else secondaries.addCompressed(secondary);
      }
      if (caseLevel && (strength === 1 ? primary : secondary) !== 0) cases.addCompressed(this.#caseWeight(lower));
      if (strength >= 3) tertiaries.addCompressed(this.#tertiaryWeight(lower));
      if (strength >= 4) quaternaries.addCompressed(COMMON_QUATERNARY + ((lower & 0xc0) << 18));
    }
    // Canadian French decides by the last accent that differs.
    for (const accent of accents?.reverse() ?? []) secondaries.addCompressed(accent);
  }

  #isShifted(primary: number): boolean {
    return primary <= this.#lastShifted && primary > SEPARATOR;
  }

  #reordered(primary: number): number {
    const { reordering } = this.table;
    for (let at = reordering.length - 1; at >= 0; at--) {
      const { from, shift } = reordering[at] as Table['reordering'][number];
      if (primary >= from) return primary + shift * 2 ** 24;
    }
    return primary;
  }

  /** An element's case is 0 for lower, 1 for mixed and 2 for upper. */
  #caseWeight(lower: number): number {
    const letterCase = (lower >> 14) & 3;
    return (this.options.caseFirst === 'upper' ? 3 - letterCase : 1 + letterCase) << 24;
  }

  /** With `caseFirst` and no level for case, the case is the most significant part of the tertiary weight. */
  #tertiaryWeight(lower: number): number {
    const { caseFirst, caseLevel } = this.options;
    if (caseFirst === 'off' || caseLevel) return (lower & 0x3f3f) << 16;
    const weight = lower & 0xff3f;
    if (caseFirst === 'lower') return (weight << 16) >>> 0;
    // An element that has only a tertiary weight must stay above all others.
    return ((lower > 0xffff ? weight ^ 0xc000 : weight + 0x4000) << 16) >>> 0;
  }
}

/** The last level, which tells apart all texts that are not canonically equivalent. */
function codePointsOf(text: string): Level {
  codePoints.begin();
  for (const byte of Buffer.from(decompose(text))) codePoints.add((byte + 2) << 24);
  return codePoints;
}
