import { render, Text, useStderr, useStdout } from 'ink';
import { useEffect } from 'react';
import { hasColour, printable, printableLines } from '../terminal.js';
import { formatCount } from '../units.js';
import { createDescriber } from './describe.js';
import type { Output } from './output.js';

/** Ink's ways of printing above what it keeps at the bottom of the screen. */
interface Printers {
  out(text: string): void;
  err(text: string): void;
}

interface FooterProps {
  subject: string;
  host: string | undefined;
  events: number;
  onMount(printers: Printers): void;
}

function Footer({ subject, host, events, onMount }: FooterProps) {
  const out = useStdout().write;
  const err = useStderr().write;
  useEffect(() => onMount({ out, err }), [onMount, out, err]);
  const isColoured = hasColour(process.stdout);
  return (
    <Text wrap="truncate">
      <Text color={isColoured ? (host ? 'green' : 'yellow') : undefined}>
        {host ? '● watching' : '○ reconnecting to'}
      </Text>
      <Text dimColor={isColoured}>
        {printable(` ${subject}${host ? ` on ${host}` : ''} · ${formatCount(events, 'event')} · Ctrl-C stops`)}
      </Text>
    </Text>
  );
}

/**
 * Events scroll by above a line that says how the watch is doing. They are printed as ready-made text, because laying
 * out a component for each would make a replay crawl.
 */
export function openView(subject: string, host: string): Promise<Output> {
  return new Promise((resolve) => {
    const describe = createDescriber(process.stdout);
    const state: FooterProps = { subject, host, events: 0, onMount };
    const view = render(<Footer {...state} />, { exitOnCtrlC: false, patchConsole: false });
    const update = (change: Partial<FooterProps>) => view.rerender(<Footer {...Object.assign(state, change)} />);

    function onMount({ out, err }: Printers): void {
      resolve({
        async write(events) {
          out(describe(events));
          update({ events: state.events + events.length });
          return true;
        },
        note: (message) => err(`${printableLines(message)}\n`),
        showHost: (host) => update({ host }),
        close() {
          view.rerender(null);
          view.unmount();
        },
      });
    }
  });
}
