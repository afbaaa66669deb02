const INTERVAL_MS = 1000;
const HURRIED_INTERVAL_MS = 50;

/** Runs a check now and then once a second, never two at a time. One that fails is simply run again. */
export class Routine {
  isStopped = false;
  /** Absent while the check runs. */
  #timer: NodeJS.Timeout | undefined;
  #isHurried = false;

  constructor(private readonly check: () => Promise<void>) {
    this.#runAfter(0);
  }

  /** Brings the next run forward. */
  hurry(): void {
    if (this.#isHurried) return;
    this.#isHurried = true;
    if (this.#timer) this.#runAfter(HURRIED_INTERVAL_MS);
  }

  stop(): void {
    this.isStopped = true;
    clearTimeout(this.#timer);
  }

  #runAfter(delayMs: number): void {
    clearTimeout(this.#timer);
    if (!this.isStopped) this.#timer = setTimeout(() => this.#run(), delayMs);
  }

  async #run(): Promise<void> {
    this.#timer = undefined;
    this.#isHurried = false;
    await this.check().catch(() => {});
    this.#runAfter(this.#isHurried ? HURRIED_INTERVAL_MS : INTERVAL_MS);
  }
}
