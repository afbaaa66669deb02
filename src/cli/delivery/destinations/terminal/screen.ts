import type { Destination } from '../../destination.js';
import type { Display } from '../../display.js';

/** A view takes the events, and also the notes and the progress, which must not be printed over what it draws. */
export interface TerminalView {
  readonly destination: Destination;
  readonly display: Display;
}

export const terminalDestination = (show: (events: readonly Buffer[]) => void): Destination => ({
  name: 'the terminal',
  batchEventsMax: 4096,
  isTransactional: false,
  prepare: (batch) => async () => show(batch.events),
});
