import { ProgressLine } from '../output/progress.js';

/** Where a delivery says how it is doing. */
export interface Display {
  note(message: string): void;
  /** The node in use, or undefined while one is being looked for. */
  showHost(host: string | undefined): void;
  /** Replaces the last progress, or without a text removes it. */
  showProgress(text: string | undefined): void;
  close(): void;
}

/** Notes and a line of progress on stderr. */
export function plainDisplay(note: (message: string) => void): Display {
  const progress = new ProgressLine();
  return {
    note(message) {
      progress.clear();
      note(message);
    },
    showHost() {},
    showProgress: (text) => (text ? progress.show(text) : progress.clear()),
    close: () => progress.clear(),
  };
}
