import { countWhile } from '../../../base/structures/sorted.js';
import type { Scheduler } from '../../../base/time/scheduler.js';

const WAKES_PER_TURN = 4;
const HELD_MS_MAX = 30;

/**
 * Wakes streams a few to each turn of the event loop. On a node with time to spare the turns follow at once. On a busy
 * one writes go on between them, and each stream's reply carries several events for the cost of one. Those that have
 * been held for long enough join the scheduler's line, so that even thousands share the thread with other clients.
 */
export class WakeQueue {
  readonly #held: { readonly wake: () => void; readonly sinceMs: number }[] = [];
  #wokenCount = 0;

  constructor(private readonly scheduler: Scheduler) {}

  add(wake: () => void): void {
    if (this.#wokenCount === 0) void this.#takeTurns();
    if (this.#wokenCount++ < WAKES_PER_TURN) wake();
    else this.#held.push({ wake, sinceMs: this.scheduler.clock.monotonicMs() });
  }

  async #takeTurns(): Promise<void> {
    const { scheduler } = this;
    const held = this.#held;
    for (await scheduler.clock.turn(); held.length > 0; await scheduler.clock.turn()) {
      for (const { wake } of held.splice(0, WAKES_PER_TURN)) wake();
      const overdueMs = scheduler.clock.monotonicMs() - HELD_MS_MAX;
      const overdueCount = countWhile(held, ({ sinceMs }) => sinceMs < overdueMs);
      for (const { wake } of held.splice(0, overdueCount)) void scheduler.yield().then(wake);
    }
    this.#wokenCount = 0;
  }
}
