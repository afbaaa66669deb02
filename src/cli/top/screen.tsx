import { Box, render, Text, useInput } from 'ink';
import { useEffect, useReducer, useState } from 'react';
import { paint } from '../output/terminal.js';
import { formatElapsed } from '../units.js';
import type { Reading } from './feed.js';
import { type PanelName, panelsOf, shareLines, titleOf } from './panels.js';
import { summaryLines } from './summary.js';

const [ENTER_SCREEN, LEAVE_SCREEN] = ['\x1b[?1049h\x1b[H', '\x1b[?1049l'];
const CLEAR_SCREEN = '\x1b[2J\x1b[H';
/** A title and a header. */
const PANEL_FRAME_LINES = 2;
/** How much later than it was due a reading may be before the last one is marked as old. */
const LATENESS_MS_MAX = 2000;

const PANEL_KEYS = new Map<string, PanelName>([
  ['n', 'node'],
  ['r', 'range'],
  ['s', 'stream'],
  ['c', 'consumer'],
]);

interface ScreenProps {
  reading: Reading;
  intervalMs: number;
  quit(): void;
}

const dim = (text: string): string => paint(process.stdout, 'dim', text);

/** Draws again each second, so that a reading ages while no node answers, and when the window changes. */
function useRedraws(): void {
  const [, redraw] = useReducer((count: number) => count + 1, 0);
  useEffect(() => {
    const timer = setInterval(redraw, 1000);
    process.stdout.on('resize', redraw);
    return () => {
      clearInterval(timer);
      process.stdout.off('resize', redraw);
    };
  }, []);
}

function Screen({ reading: { overview, atMs }, intervalMs, quit }: ScreenProps) {
  const [focus, setFocus] = useState<PanelName>();
  const [scroll, setScroll] = useState(0);
  useRedraws();
  const { columns, rows } = process.stdout;
  // Ink clears the whole terminal at each frame that reaches its last line.
  const height = rows - 1;

  const summary = summaryLines(overview.status, columns);
  const panels = panelsOf(overview).filter(({ name }) => name === (focus ?? name));
  const room = height - 1 - summary.length - PANEL_FRAME_LINES * panels.length;
  const heights = shareLines(
    panels.map(({ rowCount }) => rowCount),
    room,
  );
  const page = Math.max(1, room);
  const clamp = (first: number) => (focus ? Math.max(0, Math.min(first, (panels[0]?.rowCount ?? 0) - page)) : 0);

  useInput(
    (input, key) => {
      if (input === 'q' || (key.ctrl && input === 'c')) return quit();
      const chosen = PANEL_KEYS.get(input);
      if (chosen || key.escape) setFocus(chosen === focus ? undefined : chosen);
      const step = Number(key.downArrow) - Number(key.upArrow) + page * (Number(key.pageDown) - Number(key.pageUp));
      setScroll((first) => (chosen ? 0 : clamp(clamp(first) + step)));
    },
    { isActive: process.stdin.isTTY === true },
  );

  const ageMs = performance.now() - atMs;
  if (ageMs > intervalMs + LATENESS_MS_MAX) {
    summary[0] = paint(process.stdout, 'red', `No node answers. This is how things stood ${formatElapsed(ageMs)} ago.`);
  }
  const tables = panels.flatMap((panel, at) => {
    const span = [clamp(scroll), heights[at] ?? 0, columns] as const;
    return [titleOf(panel, ...span), ...panel.lines(...span)];
  });
  const lines = [...summary, ...(tables.length > 0 ? tables : ['', `No ${focus}s to show.`])].slice(0, height - 1);
  return (
    <Box flexDirection="column" height={height}>
      {lines.map((line, row) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: a line is its place on the screen
        <Text key={row} wrap="truncate">
          {line || ' '}
        </Text>
      ))}
      <Box flexGrow={1} />
      <Text wrap="truncate">
        {dim(`n nodes · r ranges · s streams · c consumers · ${focus ? '↑↓ scroll · Esc all · ' : ''}q quits`)}
      </Text>
    </Box>
  );
}

/** Takes the terminal from the first reading on, and gives it back as it was. */
export async function showScreen(feed: AsyncIterable<Reading>, intervalMs: number, quit: () => void): Promise<void> {
  // A terminal wraps the old frame in its own way, so ink cannot know how much of it to erase.
  const clear = () => process.stdout.write(CLEAR_SCREEN);
  let view: ReturnType<typeof render> | undefined;
  try {
    for await (const reading of feed) {
      const screen = <Screen reading={reading} intervalMs={intervalMs} quit={quit} />;
      if (view) view.rerender(screen);
      else {
        process.stdout.on('resize', clear).write(ENTER_SCREEN);
        view = render(screen, { exitOnCtrlC: false, patchConsole: false });
      }
    }
  } finally {
    view?.unmount();
    if (view) process.stdout.off('resize', clear).write(LEAVE_SCREEN);
  }
}
