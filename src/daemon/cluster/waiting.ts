import { setTimeout as sleep } from 'node:timers/promises';

const POLL_MS = 100;

/** Asks again and again, until the answer is yes or the time is up. Throws the signal's reason if that comes first. */
export async function waitUntil(
  isDone: () => boolean | Promise<boolean>,
  waitMs: number,
  signal: AbortSignal,
): Promise<boolean> {
  for (const giveUpAt = performance.now() + waitMs; performance.now() < giveUpAt; await sleep(POLL_MS)) {
    signal.throwIfAborted();
    if (await isDone()) return true;
  }
  return false;
}
