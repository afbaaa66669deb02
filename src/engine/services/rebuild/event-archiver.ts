import { SEGMENT_BYTES_MAX, UNSAVED_BYTES_MAX } from '../../base/limits.js';
import type { NodeId } from '../../base/peers.js';
import { runToEnd } from '../../base/structures/sliced.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { Copy } from '../../storage/history/archive/files.js';
import { forgetMissingImages, imageLengthOf, lengthOf, type StoredEvent } from '../../storage/history/events/event.js';
import { baseOf } from '../../storage/history/events/image-chains.js';
import type { Segment } from '../../storage/state/segments.js';
import type { NodeCopy } from './node-copy.js';

/** Continues a store's history with events that are replayed, so that their resume tokens go on working. */
export class EventArchiver {
  #unwritten: StoredEvent[] = [];
  #unwrittenBytes = 0;

  constructor(
    private readonly copy: NodeCopy,
    private readonly node: NodeId,
  ) {
    copy.state.segments.close();
  }

  /** Whether enough has gathered to be worth a `flush`, which must come between two commits. */
  get isFull(): boolean {
    return this.#unwrittenBytes >= UNSAVED_BYTES_MAX;
  }

  add(event: StoredEvent): void {
    const { segments } = this.copy.state;
    const segment = segments.open ?? this.#beginSegment(event.time);
    forgetMissingImages(event);
    segments.grow(segment, event.time, lengthOf(event), imageLengthOf(event));
    if (event.isPatched && !event.before) segments.noteBase(segment, baseOf(event));
    this.#unwritten.push(event);
    this.#unwrittenBytes += lengthOf(event) + imageLengthOf(event);
  }

  flush(): void {
    const { archive, state } = this.copy;
    const segment = state.segments.open;
    if (!segment || this.#unwritten.length === 0) return;
    runToEnd(archive.write(archive.files.get(segment.id) as Copy, this.#unwritten, segment.through));
    [this.#unwritten, this.#unwrittenBytes] = [[], 0];
    const bytesMax = Math.min(state.head.settings.rangeBytesMax, SEGMENT_BYTES_MAX);
    if (segment.eventBytes + segment.imageBytes >= bytesMax) state.segments.close();
  }

  /** Lets go of what the cluster had, so that a month of increments does not become a month of history. */
  expire(historyFloor: ClusterTime, imageFloor: ClusterTime): void {
    const { archive, state } = this.copy;
    // A segment that has begun to expire is closed, and then takes no more.
    if (imageFloor >= (state.segments.open?.id ?? 0)) this.flush();
    Object.assign(state.head, { historyFloor, imageFloor });
    state.segments.expire(historyFloor, imageFloor);
    for (const each of archive.files.all()) if (!state.segments.get(each.segment)) archive.release(each);
  }

  #beginSegment(time: ClusterTime): Segment {
    const { archive, state } = this.copy;
    archive.files.keep(archive.files.begin(time));
    return state.segments.begin(time, [this.node]);
  }
}
