/**
 * Lets callers share one run of an action, provided that it starts after they arrive. A barrier that was
 * already under way may have missed a write that its next caller knows of.
 */
export function shareRuns(action: () => Promise<void>): () => Promise<void> {
  let running: Promise<void> | undefined;
  let next: Promise<void> | undefined;
  const start = (): Promise<void> => {
    next = undefined;
    running = action().finally(() => {
      running = undefined;
    });
    return running;
  };
  return () => {
    if (running) next ??= running.then(start, start);
    return next ?? start();
  };
}
