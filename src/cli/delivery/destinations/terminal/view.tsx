import { render, Text, useStderr, useStdout } from 'ink';
import { useEffect } from 'react';
import type { Token } from '../../../events/token.js';
import { printableLines } from '../../../output/terminal.js';
import { formatCount, formatNumber } from '../../../units.js';
import type { Display } from '../../display.js';
import { BurstFolder, TICK_MS } from './bursts.js';
import { type TerminalView, terminalDestination } from './screen.js';
import { StatusLine } from './status-line.js';

/** Laying the footer out again for every batch would cost more than printing the events. */
const FOOTER_GAP_MS = 100;

export interface ViewSettings {
  readonly subject: string;
  readonly host: string | undefined;
  /** From where on a burst is folded. */
  readonly liveFrom?: Token;
}

/** Ink's ways of printing above what it keeps at the bottom of the screen. */
interface Printers {
  out(text: string): void;
  err(text: string): void;
}

interface FooterProps {
  subject: string;
  host: string | undefined;
  events: number;
  eventsPerSecond: number;
  progress?: string | undefined;
  onMount(printers: Printers): void;
}

function Footer({ subject, host, events, eventsPerSecond, progress, onMount }: FooterProps) {
  const out = useStdout().write;
  const err = useStderr().write;
  useEffect(() => onMount({ out, err }), [onMount, out, err]);
  const facts = [
    `${subject}${host ? ` on ${host}` : ''}`,
    formatCount(events, 'event'),
    eventsPerSecond > 1 ? `${formatNumber(eventsPerSecond)}/s` : 'Ctrl-C stops',
  ];
  if (progress && host) return <Text wrap="truncate">{progress}</Text>;
  return <StatusLine isConnected={host !== undefined} facts={facts} />;
}

/**
 * Events scroll by above a line that says how the watch is doing. They are printed as ready-made text, because laying
 * out a component for each would make a replay crawl.
 */
export function openView({ subject, host, liveFrom }: ViewSettings): Promise<TerminalView> {
  return new Promise((resolve) => {
    const state: FooterProps = { subject, host, events: 0, eventsPerSecond: 0, onMount };
    const view = render(<Footer {...state} />, { exitOnCtrlC: false, patchConsole: false });
    let redrawing: NodeJS.Timeout | undefined;

    function update(change: Partial<FooterProps>): void {
      Object.assign(state, change);
      redrawing ??= setTimeout(() => {
        redrawing = undefined;
        view.rerender(<Footer {...state} />);
      }, FOOTER_GAP_MS);
    }

    function onMount({ out, err }: Printers): void {
      const bursts = new BurstFolder(liveFrom);
      const print = (text: string) => text && out(text);
      let lastTick = { events: 0, atMs: performance.now() };
      const ticking = setInterval(() => {
        print(bursts.tick());
        const tick = { events: state.events, atMs: performance.now() };
        update({ eventsPerSecond: Math.round((1000 * (tick.events - lastTick.events)) / (tick.atMs - lastTick.atMs)) });
        lastTick = tick;
      }, TICK_MS);

      const destination = terminalDestination((events) => {
        print(bursts.add(events));
        update({ events: state.events + events.length });
      });
      const display: Display = {
        note: (message) => err(`${printableLines(message)}\n`),
        showHost: (host) => update({ host }),
        showProgress: (progress) => update({ progress }),
        close() {
          clearInterval(ticking);
          clearTimeout(redrawing);
          print(bursts.tick());
          view.rerender(null);
          view.unmount();
        },
      };
      resolve({ destination, display });
    }
  });
}
