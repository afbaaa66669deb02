import { formatDuration, formatElapsed } from '../units.js';

const TERMINAL_INTERVAL_MS = 250;
const LOG_INTERVAL_MS = 5000;

/** One line on stderr that a terminal sees redrawn and a log sees now and then, until the result is called. */
export function showProgress(durationMs: number, describe: () => string): () => void {
  const { stderr } = process;
  const redraws = stderr.isTTY && process.env.TERM !== 'dumb';
  const startMs = performance.now();
  const draw = (line: string) =>
    stderr.write(redraws ? `\r${line.slice(0, (stderr.columns || 80) - 1)}\u001b[K` : `${line}\n`);
  const timer = setInterval(
    () => {
      const elapsedMs = performance.now() - startMs;
      draw(
        `${elapsedMs > durationMs ? 'Finishing' : `${formatElapsed(elapsedMs)}/${formatDuration(durationMs)}`}: ${describe()}`,
      );
    },
    redraws ? TERMINAL_INTERVAL_MS : LOG_INTERVAL_MS,
  );
  return () => {
    clearInterval(timer);
    if (redraws) draw('');
  };
}
