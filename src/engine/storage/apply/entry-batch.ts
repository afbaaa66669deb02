import type { Key } from '../../base/bson/key.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { Space } from '../store/tables/scan.js';
import type { VersionedTable } from '../store/tables/versioned-table.js';

/** The entries that many documents have in one index, to be inserted together and in the index's order. */
export class EntryBatch {
  count = 0;
  /** What they will take in the store. */
  bytes = 0;
  /** An entry ends in its document's key, which is its value too. So only the length of that need be kept. */
  readonly #byIdLength = new Map<number, Key[]>();
  #isSorted = true;

  add(id: Key, indexKeys: readonly Key[]): void {
    let entries = this.#byIdLength.get(id.length);
    if (!entries) {
      entries = [];
      this.#byIdLength.set(id.length, entries);
    }
    for (const key of indexKeys) {
      entries.push(key + id);
      this.bytes += key.length + 2 * id.length;
    }
    this.count += indexKeys.length;
    this.#isSorted = false;
  }

  /** A builder does this ahead, so that apply has less to do. */
  sort(): void {
    if (!this.#isSorted) for (const entries of this.#byIdLength.values()) entries.sort();
    this.#isSorted = true;
  }

  insertInto(table: VersionedTable<Key>, index: Space, time: ClusterTime): void {
    this.sort();
    for (const [idLength, entries] of this.#byIdLength) {
      for (const entry of entries) table.insert(index, entry, entry.slice(-idLength), time);
    }
  }
}
