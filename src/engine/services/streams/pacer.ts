import { countWhile } from '../../base/structures/sorted.js';
import type { Clock } from '../../base/time/clock.js';

const WAKES_PER_TURN = 4;
const HELD_MS_MAX = 30;

/**
 * Wakes streams a few to each turn of the event loop. On a node with time to spare the turns follow at once. On a busy
 * one writes go on between them, and each stream's reply carries several events for the cost of one.
 */
export class Pacer {
  readonly #held: { readonly wake: () => void; readonly sinceMs: number }[] = [];
  #wokenCount = 0;

  constructor(private readonly clock: Clock) {}

  run(wake: () => void): void {
    if (this.#wokenCount === 0) void this.#takeTurns();
    if (this.#wokenCount++ < WAKES_PER_TURN) wake();
    else this.#held.push({ wake, sinceMs: this.clock.monotonicMs() });
  }

  async #takeTurns(): Promise<void> {
    const held = this.#held;
    for (await this.clock.turn(); held.length > 0; await this.clock.turn()) {
      const overdueMs = this.clock.monotonicMs() - HELD_MS_MAX;
      const overdueCount = countWhile(held, ({ sinceMs }) => sinceMs < overdueMs);
      for (const { wake } of held.splice(0, Math.max(WAKES_PER_TURN, overdueCount))) wake();
    }
    this.#wokenCount = 0;
  }
}
