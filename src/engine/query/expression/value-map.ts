import type { Collation } from '../../base/bson/collation.js';
import { encodeKey } from '../../base/bson/key.js';
import type { Value } from '../../base/bson/value.js';

const PRIMITIVES_MAX = 65_536;

/** A map whose keys are the same when they compare equal, as 1 and 1.0 do. It keeps the order of arrival. */
export class ValueMap<T> {
  readonly items: T[] = [];
  readonly #collation: Collation | undefined;
  readonly #byKey = new Map<string, T>();
  /** The strings and int32s that have been found before, which saves making their keys again. */
  readonly #byPrimitive = new Map<string | number, T>();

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
    return this.#byKey.get(encodeKey(key, false, this.#collation));
  }

  /** The key's item, which `create` makes if there is none yet. */
  ensure(key: Value, create: () => T): T {
    const known = typeof key === 'object' ? undefined : this.get(key);
    if (known !== undefined) return known;
    // The key of a long array is slow to make, so it is made once.
    const encoded = encodeKey(key, false, this.#collation);
    let item = this.#byKey.get(encoded);
    if (item === undefined) {
      item = create();
      this.items.push(item);
      this.#byKey.set(encoded, item);
    }
    return item;
  }
}
