import { toJsonLines } from '../ejson/write.js';
import { ProgressLine } from '../output/progress.js';
import { ignoreStdoutErrors, writeToStdout } from '../output/stdout.js';

/** Where a watch shows its events, and its remarks about them. */
export interface Output {
  /** Resolves once the events have left this process: with false, if nobody reads them any more. */
  write(events: readonly Buffer[]): Promise<boolean>;
  note(message: string): void;
  /** The node in use, or undefined while one is being looked for. */
  showHost(host: string | undefined): void;
  /** How far a snapshot has got, or undefined once it is complete. */
  showProgress(text: string | undefined): void;
  close(): void;
}

/** Output that is only ever appended: JSON lines on stdout, unless events are written in another way. */
export function plainOutput(
  note: (message: string) => void,
  write: Output['write'] = (events) => writeToStdout(toJsonLines(events)),
): Output {
  ignoreStdoutErrors();
  const progress = new ProgressLine();
  return {
    write(events) {
      if (process.stdout.isTTY) progress.clear();
      return write(events);
    },
    note(message) {
      progress.clear();
      note(message);
    },
    showHost() {},
    showProgress: (text) => (text ? progress.show(text) : progress.clear()),
    close: () => progress.clear(),
  };
}
