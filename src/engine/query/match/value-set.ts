import type { Collation } from '../../base/bson/collation.js';
import { encodeKey, type Key } from '../../base/bson/key.js';
import { isNumeric, wholeNumber } from '../../base/bson/numbers.js';
import { Rank, rankOf } from '../../base/bson/order.js';
import type { Value } from '../../base/bson/value.js';

/** Whether a collation could bear on how it compares. */
export const mayHoldStrings = (value: Value): boolean => rankOf(value) >= Rank.string && rankOf(value) <= Rank.array;

/** Values to look up by MongoDB's equality, under which 1 is 1.0 and a collation may make 'a' equal 'A'. */
export class ValueSet {
  /** The first of each group of equal values, at the place of its id. */
  readonly members: Value[] = [];
  /** Whole numbers that fit 32 bits, the commonest members, stand for themselves and need no key. */
  readonly #ids = new Map<Key | number, number>();
  /** A value of another kind, such as a whole array, is ruled out without its key being made. */
  readonly #ranks = new Set<number>();

  constructor(
    values: readonly Value[],
    private readonly collation: Collation | undefined,
  ) {
    for (const value of values) this.add(value);
  }

  /**
   * Returns whether the value is new.
   *
   * @param key Its key, if that has been made already.
   */
  add(value: Value, key?: Key): boolean {
    const identity = this.#identityOf(value, key);
    if (this.#ids.has(identity)) return false;
    this.#ids.set(identity, this.members.push(value) - 1);
    this.#ranks.add(rankOf(value));
    return true;
  }

  /** How many of its values differ. */
  get size(): number {
    return this.#ids.size;
  }

  has(value: Value): boolean {
    return this.idOf(value) >= 0;
  }

  /** A number that equal members share, or -1 for a value that is not a member. */
  idOf(value: Value): number {
    return this.#ranks.has(rankOf(value)) ? (this.#ids.get(this.#identityOf(value)) ?? -1) : -1;
  }

  #identityOf(value: Value, key?: Key): Key | number {
    if (typeof value === 'number') return value;
    const whole = isNumeric(value) ? wholeNumber(value) : undefined;
    return whole !== undefined && (whole | 0) === whole ? whole | 0 : (key ?? encodeKey(value, false, this.collation));
  }
}
