import { availableParallelism, cpus, totalmem } from 'node:os';
import type { Options } from './options.js';
import type { Figure } from './rows/row.js';
import type { Outcome, TargetRun } from './run.js';

export type Cell =
  | { status: 'measured'; value: number; generatorLoad: number; ratio?: number }
  | Exclude<Outcome, { status: 'measured' }>;

export interface Line extends Figure {
  row: string;
  /** By target. A peer's `ratio` is how many times better the first target did. */
  results: Record<string, Cell>;
}

/** What `--json` prints, and the table shows. */
export interface Report {
  machine: { cpu: string; cores: number; memoryBytes: number; node: string };
  seconds: number;
  scale: number;
  targets: { name: string; status: TargetRun['status']; detail: string }[];
  lines: Line[];
}

export function createReport({ rows, seconds, scale }: Options, runs: TargetRun[]): Report {
  const lines = rows.flatMap((row) =>
    row.figures.map((figure, index): Line => {
      const cells = runs.map((run) => (run.status === 'ran' ? cellOf(run.outcomes.get(row), index) : undefined));
      const results: Line['results'] = {};
      for (const [column, { name }] of runs.entries()) {
        const cell = cells[column];
        if (cell) results[name] = column === 0 ? cell : withRatio(figure, cells[0], cell);
      }
      return { row: row.name, ...figure, results };
    }),
  );
  const targets = runs.map((run) => ({
    name: run.name,
    status: run.status,
    detail: run.status === 'ran' ? run.description : run.reason,
  }));
  return { machine: describeMachine(), seconds, scale, targets, lines };
}

export function hasFailures({ targets, lines }: Report): boolean {
  const cells = lines.flatMap(({ results }) => Object.values(results));
  return [...targets, ...cells].some(({ status }) => status === 'failed');
}

function cellOf(outcome: Outcome | undefined, figureIndex: number): Cell | undefined {
  if (outcome?.status !== 'measured') return outcome;
  const value = outcome.values[figureIndex];
  return value === undefined ? undefined : { status: 'measured', value, generatorLoad: outcome.generatorLoad };
}

function withRatio({ unit }: Figure, subject: Cell | undefined, peer: Cell): Cell {
  if (subject?.status !== 'measured' || peer.status !== 'measured') return peer;
  return { ...peer, ratio: unit.endsWith('/s') ? subject.value / peer.value : peer.value / subject.value };
}

function describeMachine(): Report['machine'] {
  const model = cpus()[0]?.model;
  const cpu = model && model !== 'unknown' ? `${model}, ${process.arch}` : process.arch;
  return { cpu, cores: availableParallelism(), memoryBytes: totalmem(), node: process.version };
}
