import type { Clock } from '../../engine/base/time/clock.js';

/** Past this many keys, the one that failed longest ago is forgotten. */
const KEYS_MAX = 50_000;

/** Lets each key fail `burst` times at once, and from then on `perSecond` times a second. */
export class Throttle {
  /** When each key will have been forgiven all its failures. */
  readonly #clearAtMs = new Map<string, number>();
  readonly #stepMs: number;

  constructor(
    private readonly clock: Clock,
    private readonly burst: number,
    perSecond: number,
  ) {
    this.#stepMs = 1000 / perSecond;
  }

  isExhausted(key: string): boolean {
    return (this.#clearAtMs.get(key) ?? 0) - this.clock.monotonicMs() > (this.burst - 1) * this.#stepMs;
  }

  fail(key: string): void {
    const clearAtMs = Math.max(this.#clearAtMs.get(key) ?? 0, this.clock.monotonicMs()) + this.#stepMs;
    this.#clearAtMs.delete(key);
    this.#clearAtMs.set(key, clearAtMs);
    if (this.#clearAtMs.size > KEYS_MAX) this.#clearAtMs.delete(this.#clearAtMs.keys().next().value as string);
  }
}
