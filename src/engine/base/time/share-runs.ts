import { Deferred } from '../structures/deferred.js';
import type { Gathering } from './gathering.js';

/**
 * Lets callers share one run of an action, provided that it starts after they arrive. A barrier that was
 * already under way may have missed a write that its next caller knows of.
 *
 * @param gathering Holds a run back until more callers have arrived.
 */
export function shareRuns(action: () => Promise<void>, gathering?: Gathering): () => Promise<void> {
  let next: Deferred | undefined;
  let waitingCount = 0;
  let isRunning = false;

  const runIfDue = () => {
    if (next && !isRunning && (gathering?.isComplete(waitingCount) ?? true)) void run(next);
  };
  const run = async (done: Deferred) => {
    isRunning = true;
    // Requests that have reached the node already are read first.
    if (gathering) await gathering.clock.turn();
    const servedCount = waitingCount;
    next = undefined;
    waitingCount = 0;
    const beganMs = gathering?.roundBegan(servedCount) ?? 0;
    await action().then(done.resolve, done.reject);
    isRunning = false;
    gathering?.roundEnded(beganMs, servedCount, waitingCount, runIfDue);
    runIfDue();
  };
  return () => {
    next ??= new Deferred();
    const { promise } = next;
    waitingCount++;
    runIfDue();
    return promise;
  };
}
