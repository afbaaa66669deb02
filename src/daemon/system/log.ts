import { destination, type Logger, pino, stdTimeFunctions } from 'pino';
import { RecentLog } from './recent-log.js';

/** A node's log: JSON lines on stderr, of which `recentLog` keeps the last. */
export function openLog(level: string): { log: Logger; recentLog: RecentLog } {
  const recentLog = new RecentLog();
  const hooks = { streamWrite: (line: string) => recentLog.add(line) };
  const log = pino(
    { hooks, level, timestamp: stdTimeFunctions.isoTime, base: null },
    // A log on a full disk must not stop the node. Its lines wait in memory, and go out with the next.
    destination(2).on('error', () => {}),
  );
  return { log, recentLog };
}
