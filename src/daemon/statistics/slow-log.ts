import type { Logger } from 'pino';
import { inert } from './inert.js';

/** When a node is overloaded every command is slow, and logging them all would add to the load. */
const LINES_PER_SECOND_MAX = 20;

export type SlowOperation = Readonly<Record<string, string | number | undefined>>;

/** Logs the commands that took longer than the setting `slow-op`. */
export class SlowLog {
  /** Of all that were slow, logged or not. */
  count = 0;
  #second = -1;
  #linesThisSecond = 0;
  #skippedCount = 0;

  constructor(private readonly log: Pick<Logger, 'info'>) {}

  /** @param describe Called only if there is room for the line. */
  add(nowMs: number, describe: () => SlowOperation): void {
    this.count++;
    const second = Math.floor(nowMs / 1000);
    if (second !== this.#second) [this.#second, this.#linesThisSecond] = [second, 0];
    if (++this.#linesThisSecond > LINES_PER_SECOND_MAX) {
      this.#skippedCount++;
      return;
    }
    const fields = Object.entries(describe()).map(([name, value]) => [
      name,
      typeof value === 'string' ? inert(value) : value,
    ]);
    this.log.info({ ...Object.fromEntries(fields), skipped: this.#skippedCount || undefined }, 'slow operation');
    this.#skippedCount = 0;
  }
}
