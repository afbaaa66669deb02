import { render, Text, useStderr } from 'ink';
import { useEffect } from 'react';
import { describeScope, namespaceOf, type Scope } from '../../../input/namespace.js';
import { printableLines } from '../../../output/terminal.js';
import { formatCount } from '../../../units.js';
import type { Display } from '../../display.js';
import { LiveSet } from './live-set.js';
import { drawTable } from './live-table.js';
import { type TerminalView, terminalDestination } from './screen.js';
import { StatusLine } from './status-line.js';

/** It is drawn by the clock and not for each batch, so a burst costs nothing more, and marks fade by themselves. */
const REDRAW_MS = 200;
/** The status line, the line that says where the watch began, and one that keeps the screen from scrolling. */
const OTHER_LINES = 3;

interface FrameProps {
  readonly table: string;
  readonly host: string | undefined;
  readonly facts: readonly string[];
  onMount(printError: (text: string) => void): void;
}

function Frame({ table, host, facts, onMount }: FrameProps) {
  const { write } = useStderr();
  useEffect(() => onMount(write), [onMount, write]);
  return (
    <>
      <Text>{table}</Text>
      <StatusLine isConnected={host !== undefined} facts={facts} />
    </>
  );
}

/** A table of the documents that match, which keeps itself current and marks what has just changed. */
export function openLiveView(scope: Scope, firstHost: string | undefined): Promise<TerminalView> {
  const name = namespaceOf(scope);
  const set = new LiveSet((namespace) =>
    scope.collection ? namespace === name : !name || namespace.startsWith(`${name}.`),
  );
  let host = firstHost;
  return new Promise((resolve) => {
    const frame = (): Omit<FrameProps, 'onMount'> => {
      const { columns, rows } = process.stdout;
      const screen = { columns, rows: rows - OTHER_LINES, showsCollections: !scope.collection };
      const count = `${formatCount(set.size, 'document')}${set.isLoaded ? '' : ' so far'}`;
      const facts = [`${describeScope(scope)}${host ? ` on ${host}` : ''}`, count, 'Ctrl-C stops'];
      return { table: drawTable(set, screen, performance.now()).join('\n'), host, facts };
    };
    const view = render(<Frame {...frame()} onMount={onMount} />, { exitOnCtrlC: false, patchConsole: false });

    function onMount(printError: (text: string) => void): void {
      const redrawing = setInterval(() => view.rerender(<Frame {...frame()} onMount={onMount} />), REDRAW_MS);
      const destination = terminalDestination((events) => {
        for (const event of events) set.apply(event, performance.now());
      });
      const display: Display = {
        note: (message) => printError(`${printableLines(message)}\n`),
        showHost(present) {
          host = present;
        },
        showProgress() {},
        close() {
          clearInterval(redrawing);
          // The last state of the table stays on the screen.
          view.rerender(set.isLoaded || set.size > 0 ? <Text>{frame().table}</Text> : null);
          view.unmount();
        },
      };
      resolve({ destination, display });
    }
  });
}
