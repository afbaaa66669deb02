import { LRUCache } from 'lru-cache';
import type { Clock } from '../../engine/base/time/clock.js';

/** Past this many keys, the one that failed longest ago is forgotten. */
const KEYS_MAX = 50_000;

/** Lets each key fail `burst` times at once, and from then on `perSecond` times a second. */
export class Throttle {
  /** When each key will have been forgiven all its failures. */
  readonly #clearAtMs = new LRUCache<string, number>({ max: KEYS_MAX });
  readonly #stepMs: number;

  constructor(
    private readonly clock: Clock,
    private readonly burst: number,
    perSecond: number,
  ) {
    this.#stepMs = 1000 / perSecond;
  }

  isExhausted(key: string): boolean {
    return (this.#clearAtMs.peek(key) ?? 0) - this.clock.monotonicMs() > (this.burst - 1) * this.#stepMs;
  }

  fail(key: string): void {
    const clearAtMs = Math.max(this.#clearAtMs.get(key) ?? 0, this.clock.monotonicMs()) + this.#stepMs;
    this.#clearAtMs.set(key, clearAtMs);
  }
}
