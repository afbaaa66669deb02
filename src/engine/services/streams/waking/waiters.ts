import { CommandError } from '../../../base/errors.js';
import { Operation } from '../../../base/time/operation.js';
import type { LocalCore } from '../../../cluster/core.js';
import type { StoredEvent } from '../../../storage/history/events/event.js';
import { type Page, type Selection, selects } from '../../../storage/history/events/selection.js';
import { comparePositions, endOf, justBefore, type Position } from '../../../storage/history/token.js';
import { FilterIndex } from './filter-index.js';
import type { Waiter } from './waiter.js';
import { BUSY_HELD_MS_MAX, WakeQueue } from './wake-queue.js';

const WAIT_MS_MIN = 1000;
const WAIT_MS_MAX = 20_000;
/** Each wait that runs out costs a reply and a request, so together they are held to this rate. */
const EMPTY_BATCHES_PER_MS = 0.5;
/** Streams tried, and events given their keys, between looks at the clock. */
const STEPS_PER_CLOCK_READING = 32;

const EVERY_EVENT: Selection = {
  namespace: undefined,
  partition: undefined,
  wantsImages: false,
  operationsOf: () => ~0,
};

/**
 * The streams that have caught up. It follows the live tail by itself, in its own turns, and hands each event to the
 * streams that could want it. Apply knows nothing of it, so no client's filter can slow a commit down or halt the node.
 */
export class Waiters {
  readonly #index = new FilterIndex<Waiter>();
  readonly #wakes: WakeQueue;
  #subscribedCount = 0;
  /** Every event up to here has been offered to every subscriber. */
  #position: Position = endOf(0);
  #isFollowing = false;

  constructor(private readonly core: Pick<LocalCore, 'clock' | 'scheduler' | 'replica' | 'log'>) {
    this.#wakes = new WakeQueue(core.scheduler);
  }

  /** How long a batch waits for an event if its client has not said. */
  get defaultWaitMs(): number {
    return Math.min(Math.max(this.#subscribedCount / EMPTY_BATCHES_PER_MS, WAIT_MS_MIN), WAIT_MS_MAX);
  }

  /** For a stream that has read all that is applied. Resolves at an event that it could want, or after the delay. */
  wait(waiter: Waiter, delayMs: number): Promise<void> {
    const { clock } = this.core;
    this.#subscribe(waiter);
    return new Promise((resolve) => {
      const resume = () => {
        if (waiter.resume !== resume) return;
        waiter.resume = undefined;
        waiter.resumedMs = clock.monotonicMs();
        cancelTimer();
        resolve();
      };
      // The timer runs on after an event has come, so that no stream is held for longer than its client would wait.
      const cancelTimer = clock.after(delayMs, () => this.#wakes.add(resume, false));
      waiter.resume = resume;
      waiter.isWoken = false;
    });
  }

  /** The page after a stream's position, if its subscription tells. To be called after each wait. */
  takePage(waiter: Waiter, position: Position): Page | undefined {
    return waiter.takePage(position, this.#position);
  }

  /** For a stream that has closed. */
  remove(waiter: Waiter): void {
    this.#unsubscribe(waiter);
    if (waiter.resume) this.#wakes.add(waiter.resume, false);
    leaveIndex(waiter);
  }

  #subscribe(waiter: Waiter): void {
    const { scope, selection } = waiter.plan;
    const filter = selection.keyFilter;
    waiter.leaveIndex ??= this.#index.add(waiter, scope.name, filter);
    waiter.missesLeft = (filter ?? []).reduce((cost, { keys, ranges }) => cost + keys.length + 8 * ranges.length, 8);
    if (!waiter.isSubscribed) this.#subscribedCount++;
    waiter.subscribe(endOf(this.core.replica.time));
    if (!this.#isFollowing) void this.#follow();
  }

  /** Its stream reads on by itself from here. */
  #unsubscribe(waiter: Waiter): void {
    if (!waiter.isSubscribed) return;
    this.#subscribedCount--;
    waiter.unsubscribe(this.#position);
  }

  async #follow(): Promise<void> {
    const { replica, scheduler, log } = this.core;
    this.#isFollowing = true;
    this.#position = endOf(replica.time);
    try {
      while (this.#subscribedCount > 0) {
        await replica.appliedTime.reached(this.#position.time + 1);
        const operation = new Operation(scheduler);
        while (comparePositions(this.#position, endOf(replica.time)) < 0) await this.#dispatchPage(operation);
      }
    } catch (error) {
      // Each stream reads on by itself, and tells its own client if the node has stopped serving.
      if (!(error instanceof CommandError)) log.warn({ err: error }, 'could not tell which streams to wake');
      this.#releaseAll();
    }
    this.#isFollowing = false;
  }

  async #dispatchPage(operation: Operation): Promise<void> {
    const { history, time } = this.core.replica;
    // If the tail has moved on without it, the streams find their events in history.
    if (comparePositions(this.#position, endOf(history.tail.after)) < 0) this.#releaseAll();
    if (this.#subscribedCount === 0) {
      this.#position = endOf(time);
      return;
    }
    const { events, through } = history.tail.read(this.#position, EVERY_EVENT, time);
    let steps = 0;
    for (const event of events) {
      this.#position = justBefore(event);
      for (const group of this.#index.groupsOf(event.namespace)) {
        for (const waiter of group.find(event)) {
          this.#offer(event, waiter);
          if (++steps % STEPS_PER_CLOCK_READING === 0 && operation.mustPause) await operation.yield();
        }
        if (++steps % STEPS_PER_CLOCK_READING === 0 && operation.mustPause) await operation.yield();
      }
    }
    this.#position = through;
    if (operation.mustPause) await operation.yield();
  }

  #offer(event: StoredEvent, waiter: Waiter): void {
    if (!waiter.isSubscribed) {
      if (waiter.missesLeft-- <= 0) leaveIndex(waiter);
      return;
    }
    const isWanted = waiter.isNew(event) && wants(waiter.plan.selection, event);
    if (isWanted === false) return;
    if (isWanted && waiter.hasRoom) waiter.add(event);
    else this.#unsubscribe(waiter);
    this.#wake(waiter);
  }

  #wake(waiter: Waiter): void {
    if (!waiter.resume || waiter.isWoken) return;
    waiter.isWoken = true;
    this.#wakes.add(waiter.resume, this.core.clock.monotonicMs() - waiter.resumedMs < BUSY_HELD_MS_MAX);
  }

  #releaseAll(): void {
    for (const waiter of this.#index.members()) {
      this.#unsubscribe(waiter);
      this.#wake(waiter);
    }
  }
}

function leaveIndex(waiter: Waiter): void {
  waiter.leaveIndex?.();
  waiter.leaveIndex = undefined;
}

/** Undefined if the filter fails. Its stream then reads the event itself, and has a client to tell. */
function wants(selection: Selection, event: StoredEvent): boolean | undefined {
  try {
    return selects(selection, event);
  } catch {
    return undefined;
  }
}
