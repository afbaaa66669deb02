import { ROWS } from './rows/all.js';
import { REPLICATED_ROWS } from './rows/replicated.js';
import type { Figure, Row } from './rows/row.js';

/** How many times better than each peer Tesela means to be. */
export type Margins = Partial<Record<string, number>>;

/** What a figure of Tesela's own must keep to. */
export type Bound = { under: number } | { atMost: number } | { atLeast: number };

export type Goal = { margins: Margins } | { bound: Bound };

const versus = (postgres: number | undefined, mongodb: number): Goal => ({ margins: { postgres, mongodb } });
const under = (limit: number): Goal => ({ bound: { under: limit } });
const atMost = (limit: number): Goal => ({ bound: { atMost: limit } });
const atLeast = (limit: number): Goal => ({ bound: { atLeast: limit } });

/** By row, and by the figure's key where the row has several. */
const GOALS_BY_NAME: Record<string, Goal> = {
  'replicated-insert': { margins: { postgres: 1 } },
  'replicated-insert-best': { margins: { postgres: 2 } },
  'replicated-read': { margins: { postgres: 0.7 } },
  insert: versus(2, 2),
  replay: versus(5, 10),
  'replay-filtered': { margins: { postgres: 2 } },
  'replay-projected': { margins: { postgres: 2 } },
  'quiet-resume': versus(50, 50),
  'tenant-streams.rate': versus(undefined, 10),
  'latency.median': versus(1, 2),
  'latency.p99': versus(1, 2),
  transactions: versus(1.5, 2),
  'update-hot': versus(1, 2),
  'update-images': versus(1.5, 2),
  'lookup-100k': versus(1.5, 1),
  'range-100k': versus(1, 1),
  'bulk-insert-100k': versus(1, 1),
  'update-1m': { margins: { postgres: 1 } },
  'to-postgres': { margins: { postgres: 1 } },

  'replicated-read-one-client': under(0.5),
  'replicated-insert-batch': atLeast(40_800),
  'to-webhook': atLeast(100_000),
  'lone-to-webhook.median': under(10),
  'lone-to-postgres.median': under(10),
  'idle-streams.cost': under(5),
  'polling-streams.cost': under(5),
  'stream-memory': under(20),
  'tenant-streams.share': atLeast(70),
  'beside-catch-up.p99': under(10),
  'beside-stalled.p99': under(10),
  'ten-million.memory': under(512),
  'ten-million.bulk': atLeast(70),
  'ten-million.insert': atLeast(70),
  'ten-million.lookup': atLeast(70),
  'ten-million.replay': atLeast(70),
  'ten-million.restart': under(2000),
  'ten-million.clean-restart': under(2000),
  'ten-million.history': atMost(100),
  'live-queries.cost': atMost(300),
  'live-queries.share': atLeast(70),
  'document-history.stream': under(100),
  origins: under(3),
  'migrate.share': atLeast(80),
  'migrate.memory': under(300),
  'import.share': atLeast(200),
  'journal-bytes.plain': under(1024),
  'start-up.start': under(1000),
  'start-up.help': under(300),
  'start-up.library': under(500),
};

const CANDIDATES = [...ROWS, ...REPLICATED_ROWS];

function figureNamed(name: string): Figure {
  const [rowName, key] = name.split('.');
  const figure = CANDIDATES.find((row) => row.name === rowName)?.figures.find((candidate) => candidate.key === key);
  if (!figure) throw new Error(`a goal names ${name}, which no row yields`);
  return figure;
}

/** In the order that they are printed. */
export const GOALS: ReadonlyMap<Figure, Goal> = new Map(
  Object.entries(GOALS_BY_NAME).map(([name, goal]) => [figureNamed(name), goal]),
);

export const GOAL_ROWS: readonly Row[] = CANDIDATES.filter(({ figures }) =>
  figures.some((figure) => GOALS.has(figure)),
);

export function isWithin(value: number, bound: Bound): boolean {
  if ('under' in bound) return value < bound.under;
  return 'atMost' in bound ? value <= bound.atMost : value >= bound.atLeast;
}
