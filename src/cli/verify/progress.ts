import { ProgressLine } from '../output/progress.js';
import { formatDuration, formatElapsed } from '../units.js';

const INTERVAL_MS = 250;

/** Shows how far a run has got, until the result is called. */
export function showProgress(durationMs: number, describe: () => string): () => void {
  const line = new ProgressLine();
  const startMs = performance.now();
  const timer = setInterval(() => {
    if (!line.isDue) return;
    const elapsedMs = performance.now() - startMs;
    const stage = elapsedMs > durationMs ? 'Finishing' : `${formatElapsed(elapsedMs)}/${formatDuration(durationMs)}`;
    line.show(`${stage}: ${describe()}`);
  }, INTERVAL_MS);
  return () => {
    clearInterval(timer);
    line.clear();
  };
}
