import { type ClusterTime, describeTime } from '../cluster-time.js';
import type { SavedMap, SavedMaps } from '../store/saved-map.js';

/**
 * The clusters that this one was restored from. It shares each one's events up to the time of a backup, and a later
 * token of theirs stands after events that never happened here.
 */
export class Lineage {
  readonly #sharedThrough: SavedMap<string, ClusterTime>;

  constructor(
    maps: SavedMaps,
    private readonly clusterId: string,
  ) {
    this.#sharedThrough = maps.open('lineage');
  }

  /** Records where this cluster's history is left, for the cluster that continues from its state. */
  fork(time: ClusterTime): void {
    this.#sharedThrough.set(this.clusterId, time);
  }

  /** Why a token names no place in this cluster's history, if it does not. */
  objectionTo({ clusterId, time }: { clusterId: string; time: ClusterTime }): string | undefined {
    if (clusterId === this.clusterId) return undefined;
    const through = this.#sharedThrough.get(clusterId);
    if (through === undefined) return 'it belongs to another cluster';
    if (time <= through) return undefined;
    return `it is later than the backup of ${describeTime(through)} that this cluster was restored from`;
  }
}
