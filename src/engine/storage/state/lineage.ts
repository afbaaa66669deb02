import type { Namespace } from '../../base/namespace.js';
import { type ClusterTime, describeTime } from '../../base/time/cluster-time.js';
import type { SavedMap, SavedMaps } from '../store/saved-map.js';

/**
 * The clusters that this one was restored or recovered from. It shares each one's events up to some time, and a later
 * token of theirs stands after events that never happened here.
 */
export class Lineage {
  readonly #sharedThrough: SavedMap<string, ClusterTime>;
  /** The collections that each recovery could not bring back whole. */
  readonly #losses: SavedMap<ClusterTime, readonly Namespace[]>;

  constructor(
    maps: SavedMaps,
    private readonly clusterId: string,
  ) {
    this.#sharedThrough = maps.open('lineage');
    this.#losses = maps.open('losses');
  }

  /** Records where this cluster's history is left, for the cluster that continues from its state. */
  fork(time: ClusterTime, damaged: readonly Namespace[]): void {
    this.#sharedThrough.set(this.clusterId, time);
    if (damaged.length > 0) this.#losses.set(time, damaged);
  }

  /** The time that the latest restore or recovery went back to, or 0 if there has been none. */
  get forkedAt(): ClusterTime {
    return Math.max(0, ...this.#sharedThrough.values());
  }

  /** The id that the cluster was founded with, which no restore or recovery changes. */
  get firstClusterId(): string {
    const [first] = [...this.#sharedThrough.entries()].sort(([, a], [, b]) => a - b);
    return first?.[0] ?? this.clusterId;
  }

  /** Lists what the recoveries from that time on have lost, oldest first. */
  lossesFrom(start: ClusterTime): [ClusterTime, readonly Namespace[]][] {
    return [...this.#losses.entries()].filter(([time]) => time >= start).sort(([a], [b]) => a - b);
  }

  /** Why a token names no place in this cluster's history, if it does not. */
  objectionTo({ clusterId, time }: { clusterId: string; time: ClusterTime }): string | undefined {
    if (clusterId === this.clusterId) return undefined;
    const through = this.#sharedThrough.get(clusterId);
    if (through === undefined) return 'it belongs to another cluster';
    if (time <= through) return undefined;
    return `it is later than the backup or recovery of ${describeTime(through)} that this cluster began from`;
  }
}
