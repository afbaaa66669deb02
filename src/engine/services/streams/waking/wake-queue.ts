import { countWhile } from '../../../base/structures/sorted.js';
import type { Scheduler } from '../../../base/time/scheduler.js';

const WAKES_PER_TURN = 4;
/** The longest that a stream is held if it has been quiet, and if it has not. */
const QUIET_HELD_MS_MAX = 30;
export const BUSY_HELD_MS_MAX = 500;

interface Held {
  readonly wake: () => void;
  readonly dueMs: number;
}

/**
 * Wakes streams a few to each turn of the event loop. On a node with time to spare the turns follow at once. On a busy
 * one writes go on between them, and each stream's reply carries several events for the cost of one, which is most of
 * what an event costs. A stream that has been quiet goes first, so a lone change stays prompt beside many busy streams.
 * Those that have been held for long enough join the scheduler's line, so that even thousands share the thread with
 * other clients.
 */
export class WakeQueue {
  readonly #quiet: Held[] = [];
  readonly #busy: Held[] = [];
  #wokenCount = 0;

  constructor(private readonly scheduler: Scheduler) {}

  add(wake: () => void, isBusy: boolean): void {
    if (this.#wokenCount === 0) void this.#takeTurns();
    if (this.#wokenCount++ < WAKES_PER_TURN) wake();
    else if (isBusy) this.#busy.push({ wake, dueMs: this.scheduler.clock.monotonicMs() + BUSY_HELD_MS_MAX });
    else this.#quiet.push({ wake, dueMs: this.scheduler.clock.monotonicMs() + QUIET_HELD_MS_MAX });
  }

  async #takeTurns(): Promise<void> {
    const { scheduler } = this;
    const [quiet, busy] = [this.#quiet, this.#busy];
    for (await scheduler.clock.turn(); quiet.length + busy.length > 0; await scheduler.clock.turn()) {
      for (const { wake } of quiet.splice(0, WAKES_PER_TURN)) wake();
      busy.shift()?.wake();
      const nowMs = scheduler.clock.monotonicMs();
      for (const line of [quiet, busy]) {
        const overdueCount = countWhile(line, ({ dueMs }) => dueMs < nowMs);
        for (const { wake } of line.splice(0, overdueCount)) void scheduler.yield().then(wake);
      }
    }
    this.#wokenCount = 0;
  }
}
