import { encodeKey, type Key } from '../../base/bson/key.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import { BY_ARRIVAL, BY_DOCUMENT } from '../../query/indexes/arrival.js';
import type { Store } from '../store/store.js';
import type { Space } from '../store/tables/versioned-table.js';

/** @param place Of the insert within its commit. */
export const arrivalAt = (time: ClusterTime, place: number): Key =>
  BY_ARRIVAL + encodeKey(BigInt(time)) + encodeKey(place);

/** Keeps the documents of capped collections in the order of the journal. */
export class Arrivals {
  constructor(private readonly store: Store) {}

  of(order: Space, id: Key, time: ClusterTime): Key {
    return this.store.entries.get(order, BY_DOCUMENT + id, time) as Key;
  }

  add(order: Space, id: Key, arrival: Key, time: ClusterTime): void {
    this.store.entries.insert(order, arrival, id, time);
    this.store.entries.insert(order, BY_DOCUMENT + id, arrival, time);
  }

  /** Both entries of a document. */
  entriesOf(order: Space, id: Key, time: ClusterTime): Key[] {
    return [this.of(order, id, time), BY_DOCUMENT + id];
  }
}
