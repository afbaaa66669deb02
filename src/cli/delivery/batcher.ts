import { areOfOneTransaction, isOfTransaction, tokenOf } from '../events/event.js';
import type { Token } from '../events/token.js';
import type { Batch } from './destination.js';

/** Bounds what is held in memory, and stays under the size of body that most HTTP servers can be set to take. */
const BATCH_BYTES_MAX = 4 * 1024 * 1024;

/** What one read of a stream gave. */
export interface Portion {
  readonly events: readonly Buffer[];
  /** Resuming here gives what follows these events. */
  readonly position: Token;
  /** Whether the commit of the last event so far may have more events. */
  readonly isMidCommit: boolean;
  /** Whether nothing follows. */
  readonly isLast: boolean;
}

/** The index of the first event of the transaction that the event at `at` belongs to, or else `at` itself. */
export function startOfTransaction(events: readonly Buffer[], at: number): number {
  let start = at;
  while (start > 0 && areOfOneTransaction(events[start - 1] as Buffer, events[start] as Buffer)) start--;
  return start;
}

/** The index just past the transaction that the event at `at` belongs to, or else just past that event. */
export function endOfTransaction(events: readonly Buffer[], at: number): number {
  let end = at + 1;
  while (end < events.length && areOfOneTransaction(events[end - 1] as Buffer, events[end] as Buffer)) end++;
  return end;
}

/** Regroups what a stream gives into batches that end between transactions. */
export class Batcher {
  readonly #events: Buffer[] = [];
  #bytes = 0;
  /** How many of the events, from the first, belong to no transaction that is still arriving. */
  #completeCount = 0;
  /** The position after all the events, until a batch has carried it. */
  #position: Token | undefined;

  /** @param cutsTransactions Whether one that is larger than a batch is cut, or makes its batch larger. */
  constructor(
    private readonly eventsMax: number,
    private readonly cutsTransactions: boolean,
  ) {}

  /** Whether `take` has anything to give, if only a position. */
  get hasBatch(): boolean {
    if (this.#events.length === 0) return this.#position !== undefined;
    return this.#completeCount > 0 || (this.cutsTransactions && this.#isAtLimit);
  }

  /** Whether reading more would not make the next batch larger. */
  get isFull(): boolean {
    return this.#isAtLimit && this.hasBatch;
  }

  get #isAtLimit(): boolean {
    return this.#events.length >= this.eventsMax || this.#bytes >= BATCH_BYTES_MAX;
  }

  add({ events, position, isMidCommit, isLast }: Portion): void {
    const held = this.#events;
    for (const event of events) {
      held.push(event);
      this.#bytes += event.length;
    }
    this.#position = position;
    const last = held.at(-1);
    const isArriving = last !== undefined && isMidCommit && !isLast && isOfTransaction(last);
    if (!isArriving) this.#completeCount = held.length;
    // A long transaction arrives in many portions, and its start is looked for only once.
    else if (!areOfOneTransaction(held[this.#completeCount] ?? last, last)) {
      this.#completeCount = startOfTransaction(held, held.length - 1);
    }
  }

  take(): Batch {
    const events = this.#events.splice(0, this.#nextCount());
    for (const event of events) this.#bytes -= event.length;
    this.#completeCount = Math.max(0, this.#completeCount - events.length);
    if (this.#events.length > 0) return { events, position: tokenOf(events.at(-1) as Buffer) };
    const position = this.#position as Token;
    this.#position = undefined;
    return { events, position };
  }

  #nextCount(): number {
    const events = this.#events;
    let fitting = 0;
    for (let bytes = 0; fitting < Math.min(events.length, this.eventsMax) && bytes < BATCH_BYTES_MAX; fitting++) {
      bytes += (events[fitting] as Buffer).length;
    }
    const whole = fitting >= this.#completeCount ? this.#completeCount : startOfTransaction(events, fitting);
    if (whole > 0 || fitting === 0) return whole;
    return this.cutsTransactions ? fitting : endOfTransaction(events, 0);
  }
}
