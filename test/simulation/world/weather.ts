import type { Random } from '../../../src/cli/verify/random.js';

/** How messages fare, between nodes and to the journal. */
export class Weather {
  isCalm = true;
  readonly #usualDelayMs: number;
  readonly #mishapChance: number;

  constructor(private readonly random: Random) {
    this.#usualDelayMs = random.pick([2, 10, 30]);
    this.#mishapChance = random.pick([0.002, 0.01, 0.04]);
  }

  /** Whether something rare goes wrong this time. */
  hasMishap(): boolean {
    return !this.isCalm && this.random.chance(this.#mishapChance);
  }

  delayMs(): number {
    return this.random.between(1, this.hasMishap() ? 600 : this.#usualDelayMs);
  }

  /** How long a message that was given up on may still wander before it arrives. */
  strayDelayMs(): number {
    return this.random.between(1, this.random.pick([50, 1000, 8000]));
  }
}
