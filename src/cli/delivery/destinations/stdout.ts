import { ignoreStdoutErrors, writeToStdout } from '../../output/stdout.js';
import type { Destination } from '../destination.js';

/** Ends a delivery, which has not failed: as `head` does, the reader has taken all that it wants. */
export class ReaderGone extends Error {}

/** Prints each batch. An event counts as delivered once it has left this process. */
export function stdoutDestination(format: (events: readonly Buffer[]) => Buffer | string): Destination {
  ignoreStdoutErrors();
  return {
    name: 'the reader',
    batchEventsMax: 4096,
    isTransactional: false,
    prepare({ events }) {
      const text = format(events);
      return async () => {
        if (!(await writeToStdout(text))) throw new ReaderGone();
      };
    },
  };
}
