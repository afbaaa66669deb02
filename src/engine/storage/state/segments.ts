import type { NodeId } from '../../base/peers.js';
import { countWhile } from '../../base/structures/sorted.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { SavedMap, SavedMaps } from '../store/saved-map.js';
import { Placements } from './placements.js';

/** A stretch of history. It begins and ends with whole commits, and no event lies between two segments. */
export interface Segment {
  /** The time of its first event. */
  readonly id: ClusterTime;
  /** The time of its last event. */
  through: ClusterTime;
  /** Whether it takes the next event. Only the last segment can be open. */
  isOpen: boolean;
  eventBytes: number;
  /** This returns to 0 once the images have expired. */
  imageBytes: number;
  /** The earliest base of its patched images, if it has any. The segments from that time on are kept for it. */
  needsFrom?: ClusterTime;
}

/** How history is cut, and which nodes keep each piece. */
export class SegmentTable {
  readonly placements: Placements;
  readonly #segments: SavedMap<ClusterTime, Segment>;
  readonly #inOrder: Segment[];

  constructor(maps: SavedMaps) {
    // A segment that still grows cannot be copied, so any change to its nodes ends it.
    this.placements = new Placements(maps, 'segment', (id) => id === this.open?.id && this.close());
    this.#segments = maps.open('segments');
    this.#inOrder = [...this.#segments.values()].sort((a, b) => a.id - b.id);
  }

  get open(): Segment | undefined {
    const last = this.#inOrder.at(-1);
    return last?.isOpen ? last : undefined;
  }

  get(id: ClusterTime): Segment | undefined {
    return this.#segments.get(id);
  }

  /** Lists the segments, oldest first. */
  all(): readonly Segment[] {
    return this.#inOrder;
  }

  /** Lists the first so many segments that have an event at or after the time. */
  from(time: ClusterTime, countMax: number): Segment[] {
    const first = countWhile(this.#inOrder, ({ through }) => through < time);
    return this.#inOrder.slice(first, first + countMax);
  }

  bytes(part: 'eventBytes' | 'imageBytes'): number {
    return this.#inOrder.reduce((total, segment) => total + segment[part], 0);
  }

  begin(time: ClusterTime, replicas: readonly NodeId[]): Segment {
    const segment = { id: time, through: time, isOpen: true, eventBytes: 0, imageBytes: 0 };
    this.#inOrder.push(segment);
    this.#segments.set(time, segment);
    this.placements.set(time, { replicas, move: undefined, placedAt: time });
    return segment;
  }

  grow(segment: Segment, time: ClusterTime, eventBytes: number, imageBytes: number): void {
    segment.through = time;
    segment.eventBytes += eventBytes;
    segment.imageBytes += imageBytes;
    this.#segments.set(segment.id, segment);
  }

  noteBase(segment: Segment, base: ClusterTime): void {
    if (base === 0) return;
    segment.needsFrom = Math.min(segment.needsFrom ?? base, base);
    this.#segments.set(segment.id, segment);
  }

  /** Returns how far history can be deleted without taking away the base of an image that has not expired. */
  floorOfBases(imageFloor: ClusterTime): ClusterTime {
    let floor = Number.POSITIVE_INFINITY;
    for (const { through, needsFrom } of this.#inOrder) {
      if (needsFrom && through > imageFloor) floor = Math.min(floor, needsFrom - 1);
    }
    return floor;
  }

  /** Forgets the bases of images up to this time, because a recovery has lost that history. */
  giveUpBasesThrough(time: ClusterTime): void {
    for (const segment of this.#inOrder) {
      if (segment.needsFrom && segment.needsFrom <= time)
        this.#segments.set(segment.id, Object.assign(segment, { needsFrom: time + 1 }));
    }
  }

  close(): void {
    const { open } = this;
    if (open) this.#segments.set(open.id, Object.assign(open, { isOpen: false }));
  }

  /** Forgets what lies wholly at or below the floors, and ends a segment that has begun to, so that it can. */
  expire(historyFloor: ClusterTime, imageFloor: ClusterTime): void {
    const { open } = this;
    if (open && open.id <= (open.imageBytes > 0 ? imageFloor : historyFloor)) this.close();
    const floorOfBases = this.floorOfBases(imageFloor);
    const expiredCount = countWhile(this.#inOrder, ({ through }) => through <= Math.min(historyFloor, floorOfBases));
    for (const { id } of this.#inOrder.splice(0, expiredCount)) {
      this.#segments.delete(id);
      this.placements.delete(id);
    }
    for (const segment of this.#inOrder) {
      if (segment.through > Math.min(imageFloor, floorOfBases)) break;
      if (segment.imageBytes === 0) continue;
      this.#segments.set(segment.id, Object.assign(segment, { imageBytes: 0 }));
      this.placements.version++;
    }
  }
}
