import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { KeyHash } from '../journal/record.js';

const SLOTS_FIRST = 1024;

/**
 * A map from key hashes to times, in one flat array. In a `Map` each hash and each time would be an object of its
 * own, and a million of those keep the garbage collector busy.
 */
export class TimeTable {
  size = 0;
  /** Pairs of hash and time. A time of 0 marks a free slot. */
  #pairs = new Float64Array(2 * SLOTS_FIRST);

  /** Returns 0 if the key has no time. */
  get(key: KeyHash): ClusterTime {
    return this.#pairs[this.#find(key) + 1] as ClusterTime;
  }

  set(key: KeyHash, time: ClusterTime): void {
    const at = this.#find(key);
    if (this.#pairs[at + 1] === 0) this.size++;
    this.#pairs[at] = key;
    this.#pairs[at + 1] = time;
    if (4 * this.size > this.#pairs.length) this.#grow();
  }

  /** Where the key is, or would go. */
  #find(key: KeyHash): number {
    const pairs = this.#pairs;
    const mask = pairs.length - 2;
    let at = (key << 1) & mask;
    while (pairs[at + 1] !== 0 && pairs[at] !== key) at = (at + 2) & mask;
    return at;
  }

  #grow(): void {
    const old = this.#pairs;
    this.#pairs = new Float64Array(2 * old.length);
    this.size = 0;
    for (let at = 0; at < old.length; at += 2) {
      if (old[at + 1] !== 0) this.set(old[at] as KeyHash, old[at + 1] as ClusterTime);
    }
  }
}
