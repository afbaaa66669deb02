import { CommandError } from '../../../base/errors.js';
import { Operation } from '../../../base/time/operation.js';
import type { LocalCore } from '../../../cluster/core.js';
import type { StoredEvent } from '../../../storage/history/event.js';
import { type Selection, selects } from '../../../storage/history/selection.js';
import { comparePositions, endOf, type Position } from '../../../storage/history/token.js';
import type { StreamPlan } from '../plan.js';
import { FilterIndex } from './filter-index.js';
import { WakeQueue } from './wake-queue.js';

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

const justBefore = ({ time, index }: Position): Position => (index > 0 ? { time, index: index - 1 } : endOf(time - 1));

/** A stream's place among the waiters. It stays in the index between its waits, since filing it has a cost. */
export class Waiter {
  /** Set while the stream waits. */
  wake: (() => void) | undefined;
  /** Set while it is in the index. */
  leaveIndex: (() => void) | undefined;
  /** How many more events may find it busy before it leaves the index, which keeps the two costs in step. */
  missesLeft = 0;

  constructor(readonly plan: Pick<StreamPlan, 'scope' | 'selection'>) {}

  leave(): void {
    this.leaveIndex?.();
    this.leaveIndex = undefined;
  }
}

/**
 * The streams that have caught up. It follows the live tail by itself, in its own turns, and wakes the streams that
 * could want each event. Apply knows nothing of it, so no client's filter can slow a commit down or halt the node.
 */
export class Waiters {
  readonly #index = new FilterIndex<Waiter>();
  readonly #waiting = new Set<Waiter>();
  readonly #wakes: WakeQueue;
  /** Every event up to here has been shown to every stream that was waiting for it. */
  #position: Position = endOf(0);
  #isFollowing = false;

  constructor(private readonly core: Pick<LocalCore, 'clock' | 'scheduler' | 'replica' | 'log'>) {
    this.#wakes = new WakeQueue(core.scheduler);
  }

  /** How long a batch waits for an event if its client has not said. */
  get defaultWaitMs(): number {
    return Math.min(Math.max(this.#waiting.size / EMPTY_BATCHES_PER_MS, WAIT_MS_MIN), WAIT_MS_MAX);
  }

  /**
   * For a stream that has read all that is applied. Resolves at an event that it could want, after the delay, or when
   * its `wake` is called, with a position up to which there has been nothing for it since the wait began.
   */
  wait(waiter: Waiter, delayMs: number): Promise<Position> {
    const { scope, selection } = waiter.plan;
    const filter = selection.keyFilter;
    waiter.leaveIndex ??= this.#index.add(waiter, scope.name, filter);
    waiter.missesLeft = filter?.reduce((cost, { keys, ranges }) => cost + keys.length + 8 * ranges.length, 8) ?? 0;
    this.#waiting.add(waiter);
    if (!this.#isFollowing) void this.#follow();
    return new Promise((resolve) => {
      waiter.wake = () => {
        const quietThrough = this.#position;
        waiter.wake = undefined;
        this.#waiting.delete(waiter);
        cancelTimer();
        this.#wakes.add(() => resolve(quietThrough));
      };
      const cancelTimer = this.core.clock.after(delayMs, waiter.wake);
    });
  }

  async #follow(): Promise<void> {
    const { replica, scheduler, log } = this.core;
    this.#isFollowing = true;
    this.#position = endOf(replica.time);
    try {
      while (this.#waiting.size > 0) {
        await replica.appliedTime.reached(this.#position.time + 1);
        const operation = new Operation(scheduler);
        while (comparePositions(this.#position, endOf(replica.time)) < 0) await this.#dispatchPage(operation);
      }
    } catch (error) {
      // Each stream reads on by itself, and tells its own client if the node has stopped serving.
      if (!(error instanceof CommandError)) log.warn({ err: error }, 'could not tell which streams to wake');
      this.#wakeAll();
    }
    this.#isFollowing = false;
  }

  async #dispatchPage(operation: Operation): Promise<void> {
    const { history, time } = this.core.replica;
    // If the tail has moved on without it, the streams find their events in history.
    if (comparePositions(this.#position, endOf(history.tail.after)) < 0) this.#wakeAll();
    if (this.#waiting.size === 0) {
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
    if (!waiter.wake) {
      if (waiter.missesLeft-- <= 0) waiter.leave();
    } else if (mayWant(waiter.plan.selection, event)) waiter.wake();
  }

  #wakeAll(): void {
    for (const waiter of [...this.#waiting]) waiter.wake?.();
  }
}

/** A filter that fails wakes its stream, which meets the same failure and has a client to tell. */
function mayWant(selection: Selection, event: StoredEvent): boolean {
  try {
    return selects(selection, event);
  } catch {
    return true;
  }
}
