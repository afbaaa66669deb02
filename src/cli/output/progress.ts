import { formatElapsed, formatSize } from '../units.js';
import { canRedraw, printable } from './terminal.js';

const BAR_CELLS = 20;
const BAR = / [█░]+/;
const REDRAW_MS = 100;
/** A log gets a line this often. */
const LOG_MS = 5000;

export function formatBar(share: number): string {
  const filled = Math.round(BAR_CELLS * Math.min(1, share));
  return `${'█'.repeat(filled)}${'░'.repeat(BAR_CELLS - filled)}`;
}

/** On stderr: one line that is redrawn on a terminal, and elsewhere a line now and then. */
export class ProgressLine {
  readonly redraws = canRedraw(process.stderr);
  #shownMs = performance.now();
  #isDrawn = false;

  /** Whether `show` would print anything now. */
  get isDue(): boolean {
    return performance.now() - this.#shownMs >= (this.redraws ? REDRAW_MS : LOG_MS);
  }

  show(progress: string): void {
    if (!this.isDue) return;
    // It may name a collection, and that name is a user's text.
    const text = printable(progress);
    this.#shownMs = performance.now();
    this.#isDrawn = this.redraws;
    const line = this.redraws ? `\r${text.slice(0, process.stderr.columns - 1)}\x1b[K` : `${text.replace(BAR, ':')}.\n`;
    process.stderr.write(line);
  }

  clear(): void {
    if (this.#isDrawn) process.stderr.write('\r\x1b[K');
    this.#isDrawn = false;
  }
}

/** How far a copy of so many bytes has got. */
export class CopyProgress {
  readonly #line = new ProgressLine();
  readonly #startedMs = performance.now();
  #bytes = 0;

  constructor(
    private readonly verb: string,
    readonly totalBytes: number,
  ) {
    if (!this.#line.redraws) process.stderr.write(`${verb} ${formatSize(totalBytes)}.\n`);
  }

  add(bytes: number): void {
    this.#bytes += bytes;
    const share = this.#bytes / this.totalBytes;
    const leftMs = ((performance.now() - this.#startedMs) * (1 - share)) / share;
    const facts = `${Math.floor(100 * share)}% of ${formatSize(this.totalBytes)}, ${formatElapsed(leftMs)} left`;
    this.#line.show(`${this.verb} ${formatBar(share)} ${facts}`);
  }

  clear(): void {
    this.#line.clear();
  }
}
