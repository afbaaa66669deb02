import type { Collation } from '../../base/bson/collation.js';
import { compareValues } from '../../base/bson/compare.js';
import type { Value } from '../../base/bson/value.js';

/** Values to look up by MongoDB's equality, under which 1 is 1.0 and a collation may make 'a' equal 'A'. */
export class ValueSet {
  readonly #sorted: readonly Value[];
  readonly #collation: Collation | undefined;

  constructor(values: readonly Value[], collation: Collation | undefined) {
    this.#sorted = values.toSorted((a, b) => compareValues(a, b, collation));
    this.#collation = collation;
  }

  has(value: Value): boolean {
    return this.idOf(value) >= 0;
  }

  /** A number that equal members share, or -1 for a value that is not a member. */
  idOf(value: Value): number {
    for (let low = 0, high = this.#sorted.length; low < high; ) {
      const middle = (low + high) >>> 1;
      const order = compareValues(this.#sorted[middle], value, this.#collation);
      if (order === 0) return middle;
      if (order < 0) low = middle + 1;
      else high = middle;
    }
    return -1;
  }
}
