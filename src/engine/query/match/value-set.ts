import type { Collation } from '../../base/bson/collation.js';
import { encodeKey, type Key } from '../../base/bson/key.js';
import { isNumeric, wholeNumber } from '../../base/bson/numbers.js';
import { rankOf } from '../../base/bson/order.js';
import type { Value } from '../../base/bson/value.js';

/** Values to look up by MongoDB's equality, under which 1 is 1.0 and a collation may make 'a' equal 'A'. */
export class ValueSet {
  /** Whole numbers that fit 32 bits, the commonest members, stand for themselves and need no key. */
  readonly #ids = new Map<Key | number, number>();
  /** A value of another kind, such as a whole array, is ruled out without its key being made. */
  readonly #ranks = new Set<number>();

  constructor(
    values: readonly Value[],
    private readonly collation: Collation | undefined,
  ) {
    for (const [id, value] of values.entries()) {
      this.#ids.set(this.#identityOf(value), id);
      this.#ranks.add(rankOf(value));
    }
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

  #identityOf(value: Value): Key | number {
    if (typeof value === 'number') return value;
    const whole = isNumeric(value) ? wholeNumber(value) : undefined;
    return whole !== undefined && (whole | 0) === whole ? whole | 0 : encodeKey(value, false, this.collation);
  }
}
