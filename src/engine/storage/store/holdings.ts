import { EVERYTHING, type Key, type Span } from '../../base/bson/key.js';
import { coalesce, including, intersect, spanHolding, subtract } from '../../base/keys/spans.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { SavedMap, SavedMaps } from './saved-map.js';
import { type Space, UNSTORED } from './tables/versioned-table.js';

export interface Holding extends Span {
  /** When it was copied here. Its earlier versions are elsewhere. */
  readonly since: ClusterTime;
}

const WHOLE: readonly Holding[] = [{ ...EVERYTHING, since: 0 }];

/**
 * The documents that this store has and keeps current. The range table says what a node should hold; this says what
 * it does, commits with the documents themselves, and alone decides whether a read can be answered here.
 */
export class Holdings {
  readonly #held: SavedMap<Space, readonly Holding[]>;
  /** Spans that have moved to other nodes. Their documents are no longer kept current, and wait to be deleted. */
  readonly #released: SavedMap<Space, readonly Span[]>;
  /** Spaces with holdings that may be joined once their `since` has left the snapshot window. */
  readonly #unsettled: Set<Space>;

  constructor(maps: SavedMaps) {
    this.#held = maps.openLocal('held');
    this.#released = maps.openLocal('released');
    this.#unsettled = new Set([...this.#held.entries()].map(([space]) => space));
  }

  of(space: Space): readonly Holding[] {
    return this.#held.get(space) ?? (space === UNSTORED ? WHOLE : []);
  }

  has(space: Space, key: Key): boolean {
    return spanHolding(this.of(space), key) !== undefined;
  }

  isWhole(space: Space, time: ClusterTime): boolean {
    const [first] = this.of(space);
    return first?.from === EVERYTHING.from && first.to === EVERYTHING.to && first.since <= time;
  }

  readableAt(space: Space, time: ClusterTime): Span[] {
    return coalesce(this.of(space).filter(({ since }) => since <= time));
  }

  spaces(): Space[] {
    return [...this.#held.entries()].map(([space]) => space);
  }

  releasedOf(space: Space): readonly Span[] {
    return this.#released.get(space) ?? [];
  }

  firstReleased(): { space: Space; span: Span } | undefined {
    for (const [space, [span]] of this.#released.entries()) return { space, span: span as Span };
    return undefined;
  }

  add(space: Space, holding: Holding): void {
    this.#held.set(space, including(this.of(space), holding));
    if (holding.since > 0) this.#unsettled.add(space);
  }

  release(space: Space, spans: readonly Span[]): void {
    const given = intersect(spans, this.of(space));
    if (given.length === 0) return;
    this.#held.set(space, subtract(this.of(space), given));
    this.#released.set(space, coalesce(given.reduce(including, this.releasedOf(space))));
  }

  markDeleted(space: Space, span: Span): void {
    const left = subtract(this.releasedOf(space), [span]);
    if (left.length > 0) this.#released.set(space, left);
    else this.#released.delete(space);
  }

  forget(space: Space): void {
    this.#held.delete(space);
    this.#released.delete(space);
  }

  /** Joins adjacent holdings. A newly copied one stays apart from an old one, whose earlier versions can still be read. */
  settle(snapshotFloor: ClusterTime): void {
    for (const space of this.#unsettled) {
      const joined: Holding[] = [];
      for (const holding of this.of(space)) {
        const last = joined.at(-1);
        const since = holding.since > snapshotFloor ? holding.since : 0;
        if (last?.to !== holding.from || (last.since === 0) !== (since === 0)) joined.push({ ...holding, since });
        else joined[joined.length - 1] = { from: last.from, to: holding.to, since: Math.max(last.since, since) };
      }
      if (joined.length < this.of(space).length) this.#held.set(space, joined);
      if (joined.every(({ since }) => since === 0)) this.#unsettled.delete(space);
    }
  }
}
