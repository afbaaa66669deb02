import { setTimeout as sleep } from 'node:timers/promises';
import { describeFault } from '../../../../engine/base/faults.js';

const RETRY_MS = 1000;

/** Waits for a disk that is full or failing. The events are safe in history meanwhile. */
export class DiskRetry {
  #waitingCount = 0;

  constructor(
    private readonly path: string,
    private readonly interruption: AbortSignal,
    private readonly note: (message: string) => void,
  ) {}

  /** Repeats an attempt while the disk is at fault. Throws any other error, and `failure` if the watch is interrupted. */
  async run(failure: unknown, attempt: () => Promise<void>): Promise<void> {
    const fault = describeFault(failure);
    if (!fault) throw failure;
    if (this.#waitingCount++ === 0) this.note(`Waiting to write to ${this.path}: ${fault}.`);
    for (let isDone = false; !isDone; ) {
      await sleep(RETRY_MS, undefined, { signal: this.interruption }).catch(() => Promise.reject(failure));
      isDone = await attempt().then(
        () => true,
        (error) => (describeFault(error) ? false : Promise.reject(error)),
      );
    }
    if (--this.#waitingCount === 0) this.note(`Writing to ${this.path} again, with nothing missed.`);
  }
}
