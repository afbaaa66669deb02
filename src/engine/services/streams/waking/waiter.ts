import type { StoredEvent } from '../../../storage/history/events/event.js';
import type { Page } from '../../../storage/history/events/selection.js';
import { comparePositions, endOf, type Position } from '../../../storage/history/token.js';
import type { StreamPlan } from '../plan.js';

/** A stream that gets more than this in one wait reads the rest from the tail. */
const EVENTS_MAX = 64;

/**
 * A stream's place among the waiters. While it is subscribed it is offered each event that it could want, so it knows
 * the stream's next page and nothing has to search the tail. It keeps events only while its stream waits, so a client
 * that has stalled holds none.
 */
export class Waiter {
  /** Set while the stream waits. It lets the stream go on, and may be called more than once. */
  resume: (() => void) | undefined;
  /** Whether the wait is over, but for the stream's turn. */
  isWoken = false;
  /** When its last wait ended. */
  resumedMs = Number.NEGATIVE_INFINITY;
  /** Set while it is in the index. It stays there between its waits, since filing it has a cost. */
  leaveIndex: (() => void) | undefined;
  /** How many more events may find it unsubscribed before it leaves the index, which keeps the two costs in step. */
  missesLeft = 0;
  #isSubscribed = false;
  /** `#events` are all that the stream could want after here, up to where the subscription has come or ended. */
  #from: Position = endOf(0);
  #endedAt: Position = endOf(0);
  #events: StoredEvent[] = [];

  constructor(readonly plan: Pick<StreamPlan, 'scope' | 'selection'>) {}

  get isSubscribed(): boolean {
    return this.#isSubscribed;
  }

  get hasRoom(): boolean {
    return this.resume !== undefined && this.#events.length < EVENTS_MAX;
  }

  /** @param from No event after it has been offered to anyone yet. */
  subscribe(from: Position): void {
    this.#isSubscribed = true;
    this.#from = from;
    this.#events = [];
  }

  /** @param offeredThrough It has been offered every event up to here. */
  unsubscribe(offeredThrough: Position): void {
    this.#isSubscribed = false;
    this.#endedAt = offeredThrough;
  }

  /** The index may find it twice for one event, and a rename comes once for each name. */
  isNew(event: StoredEvent): boolean {
    return comparePositions(event, this.#events.at(-1) ?? this.#from) > 0;
  }

  add(event: StoredEvent): void {
    this.#events.push(event);
  }

  /** Gives up what it knows. That is the page after the position, unless it begins later or ends no later. */
  takePage(position: Position, offeredThrough: Position): Page | undefined {
    const [from, events] = [this.#from, this.#events];
    const end = this.#isSubscribed ? offeredThrough : this.#endedAt;
    const latest = events.at(-1) ?? from;
    const through = comparePositions(latest, end) > 0 ? { time: latest.time, index: latest.index } : end;
    this.#from = through;
    this.#events = [];
    const isNext = comparePositions(from, position) <= 0 && comparePositions(position, through) < 0;
    return isNext ? { events, through } : undefined;
  }
}
