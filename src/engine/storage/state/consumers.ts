import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { ConsumerPosition, MoveConsumer } from '../journal/record.js';
import type { SavedMap, SavedMaps } from '../store/saved-map.js';

export interface Consumer extends ConsumerPosition {
  /** The time of the commit that last changed it. */
  readonly movedAt: ClusterTime;
}

/** The stream positions that the cluster keeps by name. */
export class Consumers {
  readonly #byName: SavedMap<string, Consumer>;

  constructor(maps: SavedMaps) {
    this.#byName = maps.open('consumers');
  }

  get count(): number {
    return this.#byName.size;
  }

  get(name: string): Consumer | undefined {
    return this.#byName.get(name);
  }

  /** Lists the consumers in order of name. */
  list(): [name: string, consumer: Consumer][] {
    return [...this.#byName.entries()].sort(([a], [b]) => (a < b ? -1 : 1));
  }

  move({ name, to }: MoveConsumer, movedAt: ClusterTime): void {
    if (to) this.#byName.set(name, { ...to, movedAt });
    else this.#byName.delete(name);
  }

  /** The highest floor of history that strands no consumer, but for those that `floor` strands already. */
  floorAllowed(floor: ClusterTime): ClusterTime {
    let allowed = Number.POSITIVE_INFINITY;
    for (const { floorMax } of this.#byName.values()) if (floorMax >= floor) allowed = Math.min(allowed, floorMax);
    return allowed;
  }
}
