import type { Clock } from './clock.js';

/** Background work that repeats. A job never overlaps itself. */
export class Jobs {
  readonly #cancels = new Map<string, () => void>();
  #isStopped = false;

  constructor(
    private readonly clock: Clock,
    private readonly onError: (job: string, error: unknown) => void,
  ) {}

  every(intervalMs: number, name: string, job: () => unknown): void {
    const run = async () => {
      try {
        await job();
      } catch (error) {
        if (!this.#isStopped) this.onError(name, error);
      }
      this.every(intervalMs, name, job);
    };
    if (!this.#isStopped) this.#cancels.set(name, this.clock.after(intervalMs, run));
  }

  stop(): void {
    this.#isStopped = true;
    for (const cancel of this.#cancels.values()) cancel();
  }
}
