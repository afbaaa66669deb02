const SETS_PER_COPY_MIN = 256;

/**
 * A Map for entries that come and go within milliseconds. Once V8 has moved a Map to its old generation, each table
 * that the Map discards stays there and keeps its entries alive, so that nearly every request is promoted. This one
 * stays young by copying itself now and then.
 */
export class ChurningMap<K, V> {
  #entries = new Map<K, V>();
  #setCount = 0;

  get size(): number {
    return this.#entries.size;
  }

  has(key: K): boolean {
    return this.#entries.has(key);
  }

  get(key: K): V | undefined {
    return this.#entries.get(key);
  }

  /** Not while it is being iterated. */
  set(key: K, value: V): void {
    if (++this.#setCount > SETS_PER_COPY_MIN + 4 * this.#entries.size) {
      this.#entries = new Map(this.#entries);
      this.#setCount = 0;
    }
    this.#entries.set(key, value);
  }

  delete(key: K): void {
    this.#entries.delete(key);
  }

  keys(): IterableIterator<K> {
    return this.#entries.keys();
  }

  [Symbol.iterator](): IterableIterator<[K, V]> {
    return this.#entries.entries();
  }
}
