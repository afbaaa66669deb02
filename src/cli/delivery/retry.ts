import { setTimeout as sleep } from 'node:timers/promises';
import { Failure } from '../failure.js';
import { formatCount, formatDuration } from '../units.js';
import { Outage, Rejection } from './destination.js';

const PAUSE_MS_MIN = 100;
const PAUSE_MS_MAX = 10_000;
/** A mistaken `Retry-After` must not stop delivery for days. */
const ASKED_PAUSE_MS_MAX = 3_600_000;

export interface RetrySettings {
  /** Of the destination. */
  readonly name: string;
  /** How many tries an outage may cost before delivery ends. */
  readonly outageTriesMax: number;
  readonly signal: AbortSignal;
  note(message: string): void;
  /** Awaited before each further try, and throws if there must be none. */
  beforeRetry?(): Promise<void>;
}

/** The pause after so many failures. It doubles, and varies so that many watches do not return all at once. */
function pauseMsAfter(failureCount: number, error: Outage | Rejection): number {
  const backOffMs = Math.min(PAUSE_MS_MIN * 2 ** (failureCount - 1), PAUSE_MS_MAX) * (0.75 + Math.random() / 4);
  return Math.max(backOffMs, Math.min(error instanceof Outage ? error.retryAfterMs : 0, ASKED_PAUSE_MS_MAX));
}

export const gaveUp = (name: string, tryCount: number, { message }: Error): Failure =>
  new Failure(
    'failed',
    `Gave up on ${name} after ${formatCount(tryCount, 'attempt')}: ${message}`,
    'Nothing was skipped. Run the same command to continue with the events that failed.',
  );

/** Tries until it succeeds, with back-off. Throws the `Rejection` that is final, or the last that is allowed. */
export async function retry<Result>(
  attempt: () => Promise<Result>,
  rejectionsMax: number,
  { name, outageTriesMax, signal, note, beforeRetry }: RetrySettings,
): Promise<Result> {
  for (let tryCount = 1, rejectionCount = 0; ; tryCount++) {
    try {
      const result = await attempt();
      if (tryCount > 1) note(`Delivering to ${name} again, with nothing missed.`);
      return result;
    } catch (error) {
      signal.throwIfAborted();
      if (!(error instanceof Outage || error instanceof Rejection)) throw error;
      if (error instanceof Rejection && (error.isFinal || ++rejectionCount >= rejectionsMax)) throw error;
      if (tryCount >= outageTriesMax) throw gaveUp(name, tryCount, error);
      const pauseMs = pauseMsAfter(tryCount, error);
      note(
        `Cannot deliver to ${name}: ${error.message.replace(/\.$/, '')}. Trying again in ${formatDuration(pauseMs)}.`,
      );
      await sleep(pauseMs, undefined, { signal });
      await beforeRetry?.();
    }
  }
}
