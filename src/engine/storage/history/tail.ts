import { TAIL_BYTES_MAX } from '../../base/limits.js';
import type { Namespace } from '../../base/namespace.js';
import { countWhile } from '../../base/structures/sorted.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import { imageLengthOf, lengthOf, originLengthOf, type StoredEvent } from './events/event.js';
import { EventList } from './events/event-list.js';
import { type Page, type Selection, selects } from './events/selection.js';
import { comparePositions, endOf, type Position } from './token.js';

/** Events of one segment that are saved together. */
export class Chunk extends EventList {
  readonly byNamespace = new Map<Namespace, EventList>();
  bytes = 0;

  /** It holds the events after this time, up to where the next chunk begins. */
  constructor(readonly after: ClusterTime) {
    super();
  }
}

const NO_EVENTS = new EventList();
const PAGE_EVENTS_MAX = 4096;
/** What an event costs in objects, besides its bytes. */
const EVENT_OVERHEAD_BYTES = 160;
/** With a trickle of writes the byte limit would keep weeks of tiny chunks. */
const CHUNKS_MAX = 64;

/** The latest events, in memory and shared by all streams. */
export class LiveTail {
  readonly #chunks: Chunk[];

  constructor(after: ClusterTime) {
    this.#chunks = [new Chunk(after)];
  }

  /** It holds every event later than this. */
  get after(): ClusterTime {
    return (this.#chunks[0] as Chunk).after;
  }

  /** The chunk that takes new events. */
  get open(): Chunk {
    return this.#chunks.at(-1) as Chunk;
  }

  add(event: StoredEvent): void {
    const chunk = this.open;
    chunk.events.push(event);
    if (!chunk.byNamespace.has(event.namespace)) chunk.byNamespace.set(event.namespace, new EventList());
    chunk.byNamespace.get(event.namespace)?.events.push(event);
    chunk.bytes += EVENT_OVERHEAD_BYTES + lengthOf(event) + imageLengthOf(event) + originLengthOf(event);
  }

  /** Closes the open chunk, whose last event is of this time. */
  seal(through: ClusterTime): void {
    this.#chunks.push(new Chunk(through));
  }

  /** Lets go of the oldest chunks, but of no event after that time. */
  shorten(savedThrough: ClusterTime): void {
    const chunks = this.#chunks;
    let bytes = chunks.reduce((total, chunk) => total + chunk.bytes, 0);
    while ((bytes > TAIL_BYTES_MAX || chunks.length > CHUNKS_MAX) && chunks[1] && chunks[1].after <= savedThrough) {
      bytes -= (chunks.shift() as Chunk).bytes;
    }
  }

  read(position: Position, selection: Selection, now: ClusterTime): Page {
    const chunks = this.#chunks;
    const at = countWhile(chunks, ({ after }) => comparePositions(endOf(after), position) <= 0) - 1;
    const chunk = chunks[at] as Chunk;
    const list = selection.namespace ? (chunk.byNamespace.get(selection.namespace) ?? NO_EVENTS) : chunk;
    const { events } = list;
    // A commit that is still being applied has some of its events here already.
    const count = countWhile(events, ({ time }) => time <= now);
    const first = countWhile(events, (event) => comparePositions(event, position) <= 0);
    let end = Math.min(first + PAGE_EVENTS_MAX, count);
    // A rename is filed twice at one position, and a page must not end between the two.
    if (end < count && comparePositions(events[end - 1] as Position, events[end] as Position) === 0) end++;
    const { time, index } = end < count ? (events[end - 1] as Position) : endOf(chunks[at + 1]?.after ?? now);
    const candidates = first < end ? list.slice(first, end, selection.keyFilter) : [];
    return { events: candidates.filter((event) => selects(selection, event)), through: { time, index } };
  }
}
