import { createContext, Script } from 'node:vm';
import { stopwatch } from './stopwatch.js';

/**
 * Runs synchronous work that a user's input could make endless. Each piece is allowed time by its size, and what slow
 * pieces overdraw adds up, so that many of them cannot stall a scan either.
 */
export class TimeAllowance {
  #overtimeMs = 0;

  /**
   * @param time With `msMax`, no piece may take longer than that, whatever its size.
   * @param onInterrupt Discards what interrupted work may have left half done.
   * @returns `undefined` if the time ran out.
   */
  run<T>(
    time: { readonly allowedMs: number; readonly overtimeMsMax: number; readonly msMax?: number },
    work: () => T,
    onInterrupt?: () => void,
  ): { readonly result: T } | undefined {
    const limitMs = Math.min(
      time.allowedMs + time.overtimeMsMax - this.#overtimeMs,
      time.msMax ?? Number.POSITIVE_INFINITY,
    );
    const spentMs = stopwatch();
    // A deadline can pass while the machine runs something else, and then the work is tried again.
    for (let leftMs = limitMs; leftMs > 0; leftMs = limitMs - spentMs()) {
      try {
        const result = runFor(leftMs, work);
        this.#overtimeMs = Math.max(0, this.#overtimeMs + spentMs() - time.allowedMs);
        return { result };
      } catch (error) {
        onInterrupt?.();
        if ((error as NodeJS.ErrnoException).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
      }
    }
    return undefined;
  }
}

const sandbox = createContext();
const callWork = new Script('work()');

/** A script's timeout is the only way to interrupt synchronous work. It costs about 50 microseconds. */
function runFor<T>(milliseconds: number, work: () => T): T {
  sandbox.work = work;
  try {
    return callWork.runInContext(sandbox, { timeout: Math.max(1, Math.ceil(milliseconds)) });
  } finally {
    sandbox.work = undefined;
  }
}
