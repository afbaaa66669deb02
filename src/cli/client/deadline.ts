import { Failure } from '../failure.js';
import { formatDuration } from '../units.js';

/** Stops waiting when told to. The work itself is left to its owner. */
export function unlessAborted<Result>(work: Promise<Result>, signal: AbortSignal): Promise<Result> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    signal.addEventListener('abort', abort, { once: true });
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
    if (signal.aborted) abort();
  });
}

/** Stops waiting for work that takes too long. */
export function within<Result>(ms: number, work: Promise<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Failure('unreachable', `no answer in ${formatDuration(ms)}`)), ms);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
