import { canRedraw } from './terminal.js';
import { formatElapsed, formatSize } from './units.js';

const BAR_CELLS = 20;
const REDRAW_MS = 100;
/** A log gets a line this often. */
const LOG_MS = 5000;

export function formatBar(share: number): string {
  const filled = Math.round(BAR_CELLS * Math.min(1, share));
  return `${'█'.repeat(filled)}${'░'.repeat(BAR_CELLS - filled)}`;
}

/** How far a copy has got, on stderr: one line that is redrawn on a terminal, and elsewhere a line now and then. */
export class CopyProgress {
  readonly #redraws = canRedraw(process.stderr);
  readonly #startedMs = performance.now();
  #shownMs = this.#startedMs;
  #bytes = 0;

  constructor(
    private readonly verb: string,
    readonly totalBytes: number,
  ) {
    if (!this.#redraws) process.stderr.write(`${verb} ${formatSize(totalBytes)}.\n`);
  }

  add(bytes: number): void {
    this.#bytes += bytes;
    const nowMs = performance.now();
    if (nowMs - this.#shownMs < (this.#redraws ? REDRAW_MS : LOG_MS)) return;
    this.#shownMs = nowMs;
    const share = this.#bytes / this.totalBytes;
    const leftMs = ((nowMs - this.#startedMs) * (1 - share)) / share;
    const facts = `${Math.floor(100 * share)}% of ${formatSize(this.totalBytes)}, ${formatElapsed(leftMs)} left`;
    const line = `${this.verb} ${formatBar(share)} ${facts}`.slice(0, process.stderr.columns - 1);
    process.stderr.write(this.#redraws ? `\r${line}\x1b[K` : `${this.verb}: ${facts}.\n`);
  }

  clear(): void {
    if (this.#redraws) process.stderr.write('\r\x1b[K');
  }
}
