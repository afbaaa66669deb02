import { formatBar, ProgressLine } from '../output/progress.js';
import { formatCount, formatElapsed, formatNumber } from '../units.js';

/** Counts what one run of `migrate` does, and shows it on stderr. */
export class Meter {
  documents = 0;
  changes = 0;
  readonly #line = new ProgressLine();
  readonly #said = new Set<string>();
  readonly #startedMs = performance.now();

  constructor(private readonly write: (message: string) => void) {}

  note(message: string): void {
    this.#line.clear();
    this.write(message);
  }

  noteOnce(message: string): void {
    if (!this.#said.has(message)) this.note(message);
    this.#said.add(message);
  }

  /** @param progress Of the whole migration, earlier runs included. */
  copied(documents: number, namespace: string, progress: { copied: number; total: number }): void {
    this.documents += documents;
    const total = Math.max(progress.total, progress.copied);
    const share = progress.copied / total;
    const perMs = this.documents / (performance.now() - this.#startedMs);
    const facts = [
      `${Math.floor(100 * share)}% of ${formatCount(total, 'document')}`,
      `${formatNumber(Math.round(1000 * perMs))}/s`,
      `${formatElapsed((total - progress.copied) / perMs)} left`,
      namespace,
    ];
    this.#line.show(`Copying ${formatBar(share)} ${facts.join(', ')}`);
  }

  followed(changes: number, lagMs: number): void {
    this.changes += changes;
    this.#line.show(`Following: ${formatElapsed(lagMs)} behind, ${formatCount(this.changes, 'change')} applied`);
  }

  close(): void {
    this.#line.clear();
  }
}
