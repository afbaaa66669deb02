import { setTimeout as sleep } from 'node:timers/promises';
import { isUnavailable } from '../failure.js';

const PAUSE_MS = 250;

/** Runs a task again for as long as its server is unavailable, up to a time after the first failure. */
export async function whileUnavailable<Result>(retryForMs: number, task: () => Promise<Result>): Promise<Result> {
  for (let giveUpAt: number | undefined; ; await sleep(PAUSE_MS)) {
    try {
      return await task();
    } catch (error) {
      giveUpAt ??= performance.now() + retryForMs;
      if (!isUnavailable(error) || performance.now() >= giveUpAt) throw error;
    }
  }
}
