import { encodeKey, type Key } from '../bson/key.js';
import type { ClusterTime } from '../cluster-time.js';
import type { Write } from '../journal/record.js';
import { BY_ARRIVAL, BY_DOCUMENT } from '../query/indexes/arrival.js';
import type { Index } from '../state/collection.js';
import type { Store } from '../store/store.js';

/** Keeps the documents of capped collections in the order of the journal. */
export class Arrivals {
  #time: ClusterTime = 0;
  #place = 0;

  constructor(private readonly store: Store) {}

  record({ space }: Index, kind: Write['kind'], key: Key, time: ClusterTime): void {
    const { entries } = this.store;
    if (kind === 'insert') {
      this.#place = time === this.#time ? this.#place + 1 : 0;
      this.#time = time;
      const arrival = BY_ARRIVAL + encodeKey(BigInt(time)) + encodeKey(this.#place);
      entries.insert(space, arrival, key, time);
      entries.insert(space, BY_DOCUMENT + key, arrival, time);
    } else if (kind === 'delete') {
      entries.delete(space, entries.get(space, BY_DOCUMENT + key, time) as Key, time);
      entries.delete(space, BY_DOCUMENT + key, time);
    }
  }
}
