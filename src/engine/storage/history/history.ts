import { CommandError } from '../../base/errors.js';
import { SEGMENT_BYTES_MAX } from '../../base/limits.js';
import type { Namespace } from '../../base/namespace.js';
import type { NodeId } from '../../base/peers.js';
import { type ClusterTime, describeTime } from '../../base/time/cluster-time.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { Segment } from '../state/segments.js';
import { firstReplicas } from '../state/siting.js';
import type { Store } from '../store/store.js';
import { Archive } from './archive/archive.js';
import { type Copy, SegmentDamage } from './archive/files.js';
import { imageLengthOf, lengthOf, originLengthOf, type StoredEvent } from './events/event.js';
import { baseOf, ImageBases } from './events/image-chains.js';
import type { Page, Selection } from './events/selection.js';
import { type Chunk, LiveTail } from './tail.js';
import { comparePositions, endOf, type Position } from './token.js';

/** One read looks no further than this, so that it costs the same however long history is. */
const PAGE_SEGMENTS_MAX = 256;

/** Events that are to be appended to a copy, and the time of the last. */
export interface UnsavedEvents {
  readonly copy: Copy;
  readonly events: readonly StoredEvent[];
  readonly through: ClusterTime;
}

/** Every event above the floor, in commit order. It is cut by time and knows nothing of ranges. */
export class History {
  readonly tail: LiveTail;
  readonly archive: Archive;
  readonly imageBases: ImageBases;
  /** Copies that have failed a read, for the reconciler to replace. */
  readonly damaged = new Map<Copy, SegmentDamage>();
  /** The chunks of segments that have ended since the last checkpoint began. */
  readonly #sealed: { segment: ClusterTime; chunk: Chunk; through: ClusterTime }[] = [];
  #takenThrough: ClusterTime = 0;

  constructor(
    private readonly nodeId: NodeId,
    store: Store,
    private readonly state: ClusterState,
  ) {
    this.tail = new LiveTail(state.head.time);
    this.archive = new Archive(store);
    this.imageBases = new ImageBases(state);
    for (const damage of this.archive.files.findShort()) this.damaged.set(damage.copy, damage);
    this.archive.files.cutBack();
  }

  /** Whether this node could do without the copy. */
  isSpare({ segment }: Copy): boolean {
    return this.state.segments.placements.get(segment)?.replicas.some((node) => node !== this.nodeId) ?? true;
  }

  /** Reads from the archive. Damage gives undefined if another node has the segment, and is thrown if none has. */
  readSound<T>(read: () => T): T | undefined {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof SegmentDamage)) throw error;
      this.damaged.set(error.copy, error);
      if (!this.isSpare(error.copy)) throw error;
      return undefined;
    }
  }

  /** The earliest time from which every event is held. */
  get oldestTime(): ClusterTime {
    return Math.max(this.state.head.historyFloor + 1, this.state.head.foundedAt);
  }

  /** Throws unless every event after the position is still held. */
  checkHeld(position: Position, advice = ''): void {
    const { historyFloor, settings } = this.state.head;
    if (historyFloor === 0 || comparePositions(position, endOf(historyFloor)) >= 0) return;
    // Connectors recognise the first sentence.
    throw new CommandError(
      'ChangeStreamHistoryLost',
      'Resume of change stream was not possible, as the resume point may no longer be in the oplog. ' +
        `The oldest resumable time is ${describeTime(this.oldestTime)}. History is kept for ` +
        `${settings.historyRetentionSeconds} seconds; to keep more, raise teselaHistoryRetention ` +
        `(tesela config set history-retention). ${advice}`.trimEnd(),
    );
  }

  /** Every node keeps the event in its tail, and the replicas of its segment write it to disk. */
  add(event: StoredEvent): void {
    const eventBytes = lengthOf(event) + originLengthOf(event);
    const segment = this.#segmentFor(event.time);
    this.state.segments.grow(segment, event.time, eventBytes, imageLengthOf(event));
    if (event.isPatched && !event.before) this.state.segments.noteBase(segment, baseOf(event));
    this.imageBases.note(event);
    this.tail.add(event);
  }

  /** The first so many segments that may have an event after the position. */
  segmentsAfter(position: Position, countMax: number): Segment[] {
    const isInCommit = comparePositions(position, endOf(position.time)) < 0;
    return this.state.segments.from(isInCommit ? position.time : position.time + 1, countMax);
  }

  /**
   * The page that begins right after the position, which must be before the last applied commit's end. There is none
   * if only other nodes have what comes next.
   */
  read(position: Position, selection: Selection): Page | undefined {
    const { archive, tail, state } = this;
    if (!selection.readsExpired) this.checkHeld(position);
    if (comparePositions(position, endOf(tail.after)) >= 0) return tail.read(position, selection, state.head.time);
    const savedThrough = ({ id }: Segment) => archive.files.get(id)?.through || id - 1;
    const last = this.segmentsAfter(position, PAGE_SEGMENTS_MAX).find(
      (segment, at) => savedThrough(segment) < segment.through || at === PAGE_SEGMENTS_MAX - 1,
    );
    const limit = last ? savedThrough(last) : state.head.time;
    if (comparePositions(position, endOf(limit)) >= 0) return undefined;
    return this.readSound(() => archive.read(position, selection, limit));
  }

  /** At least those that have an event in a segment which this node holds, at or after the time. */
  namespacesSince(time: ClusterTime): Namespace[] {
    const unsaved = [...this.#sealed.map(({ chunk }) => chunk), this.tail.open];
    const namespaces = unsaved.flatMap(({ byNamespace }) => [...byNamespace.keys()]);
    return [...new Set([...this.archive.namespacesSince(time), ...namespaces])];
  }

  /** What lies above the floors and at or below `through`. Other nodes' segments are taken to have grown evenly. */
  measure(through: ClusterTime): { bytes: number; imageBytes: number } {
    const { historyFloor, imageFloor } = this.state.head;
    let { bytes, imageBytes } = this.archive.measure({ historyFloor, imageFloor, through });
    for (const segment of this.state.segments.all()) {
      if (segment.id > through || this.archive.files.get(segment.id)) continue;
      const [start, end] = [segment.id - 1, Math.min(through, segment.through)];
      const shareAbove = (floor: ClusterTime) => Math.max(0, end - Math.max(floor, start)) / (segment.through - start);
      bytes += Math.round(segment.eventBytes * shareAbove(historyFloor));
      imageBytes += Math.round(segment.imageBytes * shareAbove(imageFloor));
    }
    return { bytes, imageBytes };
  }

  /** What the events that no checkpoint has taken yet hold in memory. */
  get unsavedBytes(): number {
    return this.#sealed.reduce((total, { chunk }) => total + chunk.bytes, this.tail.open.bytes);
  }

  /** Returns the events since the last call that this node stores. They stay in the tail until `endSaving`. */
  beginSaving(): UnsavedEvents[] {
    this.#seal();
    return this.#sealed.splice(0).flatMap(({ segment, chunk: { events }, through }) => {
      this.#takenThrough = through;
      const copy = this.archive.files.get(segment);
      // One that was copied from another node has them already.
      return copy && copy.through < through ? { copy, events, through } : [];
    });
  }

  /** For when the archive has the events that `beginSaving` gave. */
  endSaving(): void {
    this.tail.shorten(this.#takenThrough);
  }

  #seal(): void {
    const { open: chunk } = this.tail;
    const through = chunk.events.at(-1)?.time;
    if (!through) return;
    // A segment that has expired whole has no copy, and neither has the id 0.
    this.#sealed.push({ segment: this.state.segments.all().at(-1)?.id ?? 0, chunk, through });
    this.tail.seal(through);
  }

  /** A segment is as large as a range, so that the balancer can spread both alike. */
  #segmentFor(time: ClusterTime): Segment {
    const { segments } = this.state;
    const { open } = segments;
    const bytesMax = Math.min(this.state.head.settings.rangeBytesMax, SEGMENT_BYTES_MAX);
    if (open && (open.through === time || open.eventBytes + open.imageBytes < bytesMax)) return open;
    this.#seal();
    segments.close();
    const replicas = firstReplicas(this.state, 'segment');
    if (replicas.includes(this.nodeId)) this.archive.files.keep(this.archive.files.begin(time));
    return segments.begin(time, replicas);
  }
}
