import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { KeyHash } from '../journal/record.js';
import type { SavedMap, SavedMaps } from '../store/saved-map.js';
import { TimeTable } from './time-table.js';

/** The window spans one to two generations. A commit checked before it is void, and is run again. */
const GENERATION_MS = 10_000;
const GENERATION_KEYS_MAX = 400_000;

export interface WindowBounds {
  /** Every write after this time is known. */
  horizon: ClusterTime;
  youngAfter: ClusterTime;
  youngSinceMs: number;
}

/** When each key was last written, over a short window that is the same on every node. */
export class RecentWrites {
  #young = new TimeTable();
  #old = new TimeTable();
  /** Hash and time pairs, a batch for each checkpoint, under the time of the batch's last pair. */
  readonly #batches: SavedMap<ClusterTime, number[]>;
  #unsaved: number[] = [];

  constructor(
    maps: SavedMaps,
    private readonly bounds: WindowBounds,
  ) {
    this.#batches = maps.open('recent');
    for (const pairs of this.#batches.values()) {
      for (let at = 0; at < pairs.length; at += 2) {
        const time = pairs[at + 1] as ClusterTime;
        if (time > bounds.horizon) (time > bounds.youngAfter ? this.#young : this.#old).set(pairs[at] as KeyHash, time);
      }
    }
  }

  get horizon(): ClusterTime {
    return this.bounds.horizon;
  }

  /** Returns 0 if the key was not written inside the window. */
  lastWrite(key: KeyHash): ClusterTime {
    return this.#young.get(key) || this.#old.get(key);
  }

  /** It also returns false if that time is too long ago to tell. */
  isUnwrittenSince(key: KeyHash, time: ClusterTime): boolean {
    return time >= this.horizon && this.lastWrite(key) <= time;
  }

  record(key: KeyHash, time: ClusterTime): void {
    this.#young.set(key, time);
    this.#unsaved.push(key, time);
  }

  age(time: ClusterTime, elapsedMs: number): void {
    const { bounds } = this;
    if (elapsedMs - bounds.youngSinceMs < GENERATION_MS && this.#young.size < GENERATION_KEYS_MAX) return;
    this.#old = this.#young;
    this.#young = new TimeTable();
    Object.assign(bounds, { horizon: bounds.youngAfter, youngAfter: time, youngSinceMs: elapsedMs });
    for (const [last] of this.#batches.entries()) if (last <= bounds.horizon) this.#batches.delete(last);
  }

  save(): void {
    const last = this.#unsaved.at(-1);
    if (last !== undefined) this.#batches.set(last, this.#unsaved);
    this.#unsaved = [];
  }
}
