import type { Collation } from '../../base/bson/collation.js';
import { compareValues } from '../../base/bson/compare.js';
import { encodeKey } from '../../base/bson/key.js';
import type { Value } from '../../base/bson/value.js';

const PAGE_ENTRIES_MAX = 512;
const PRIMITIVES_MAX = 65_536;

type Entry<T> = readonly [key: Value, item: T];

/** A map whose keys are the same when they compare equal, as 1 and 1.0 do. It keeps the order of arrival. */
export class ValueMap<T> {
  readonly items: T[] = [];
  readonly #collation: Collation | undefined;
  readonly #byKey = new Map<string, T>();
  /** The strings and int32s that have been found before, which saves making their keys again. */
  readonly #byPrimitive = new Map<string | number, T>();
  /** A collation can compare strings but gives no key for them, so its entries are kept sorted, in pages. */
  readonly #pages: Entry<T>[][] = [[]];

  constructor(collation: Collation | undefined) {
    this.#collation = collation;
  }

  get(key: Value): T | undefined {
    if (typeof key !== 'string' && typeof key !== 'number') return this.#find(key);
    let item = this.#byPrimitive.get(key);
    if (item !== undefined) return item;
    item = this.#find(key);
    if (item !== undefined && this.#byPrimitive.size < PRIMITIVES_MAX) this.#byPrimitive.set(key, item);
    return item;
  }

  #find(key: Value): T | undefined {
    if (!this.#collation) return this.#byKey.get(encodeKey(key));
    const { page, at } = this.#locate(key);
    const entry = page[at];
    return entry && compareValues(entry[0], key, this.#collation) === 0 ? entry[1] : undefined;
  }

  /** The key's item, which `create` makes if there is none yet. */
  ensure(key: Value, create: () => T): T {
    let item = this.get(key);
    if (item === undefined) {
      item = create();
      this.items.push(item);
      if (this.#collation) this.#insertSorted([key, item]);
      else this.#byKey.set(encodeKey(key), item);
    }
    return item;
  }

  #insertSorted(entry: Entry<T>): void {
    const { page, pageAt, at } = this.#locate(entry[0]);
    page.splice(at, 0, entry);
    if (page.length > PAGE_ENTRIES_MAX) this.#pages.splice(pageAt + 1, 0, page.splice(PAGE_ENTRIES_MAX / 2));
  }

  #locate(key: Value) {
    const isBelow = (entry: Entry<T> | undefined) => !!entry && compareValues(entry[0], key, this.#collation) < 0;
    const pageAt = countLeading(this.#pages.length - 1, (index) => isBelow(this.#pages[index]?.at(-1)));
    const page = this.#pages[pageAt] as Entry<T>[];
    return { page, pageAt, at: countLeading(page.length, (index) => isBelow(page[index])) };
  }
}

/** How many of the first `length` indexes pass, given that those that pass come first. */
export function countLeading(length: number, passes: (index: number) => boolean): number {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (passes(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The first of each run of equal values stands for them all. */
export function setOf(values: readonly Value[], collation: Collation | undefined): ValueMap<Value> {
  const set = new ValueMap<Value>(collation);
  for (const value of values) set.ensure(value, () => value);
  return set;
}
