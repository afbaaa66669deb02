import { availableParallelism, cpus, totalmem } from 'node:os';
import { GOALS, type Goal, isWithin } from '../goals.js';
import { median } from '../harness/meter.js';
import type { Options, Series } from '../options.js';
import type { Figure, Row } from '../rows/row.js';
import type { Outcome, TargetRecord } from '../run.js';

export interface MeasuredCell {
  status: 'measured';
  /** The median of `values`, which has one for each run. */
  value: number;
  values: number[];
  generatorLoad: number;
  /** For a peer: how many times better the first target did, as the median of the runs' ratios. */
  ratio?: number;
  ratios?: number[];
  /** Whether the line's goal holds in every run: against this peer or, for a bound, on this target. */
  holds?: boolean;
}

export type Cell = MeasuredCell | { status: 'no equivalent' | 'not measured' | 'failed'; reason: string };

export interface Line extends Figure {
  row: string;
  goal?: Goal;
  /** By target, starting with the one that ratios and goals are for. */
  results: Record<string, Cell>;
}

/** What `--json` prints, and the tables and the chart show. */
export interface Report {
  machine: { cpu: string; cores: number; memoryBytes: number; node: string };
  runs: number;
  seconds: number;
  scale: number;
  targets: Omit<TargetRecord, 'outcomes'>[];
  /** Those with a goal come first. */
  lines: Line[];
}

export function createReport({ runs, seconds, scale }: Options, results: Map<Series, TargetRecord[]>): Report {
  const lines = new Map<Figure, Line>();
  for (const [{ rows }, records] of results) {
    for (const row of rows.filter((candidate) => records.some(({ outcomes }) => outcomes.has(candidate)))) {
      for (const figure of row.figures) lines.set(figure, lineOf(row, figure, records));
    }
  }
  const figures = new Set([...GOALS.keys(), ...lines.keys()]);
  const targets = [...results.values()].flat().map(({ name, status, detail }) => ({ name, status, detail }));
  return {
    machine: describeMachine(),
    runs,
    seconds,
    scale,
    targets: targets.filter(({ status }) => status !== 'unused'),
    lines: [...figures].flatMap((figure) => lines.get(figure) ?? []),
  };
}

export function hasFailures({ targets, lines }: Report): boolean {
  const cells = lines.flatMap(({ results }) => Object.values(results));
  return [...targets, ...cells].some(({ status }) => status === 'failed');
}

function lineOf(row: Row, figure: Figure, records: TargetRecord[]): Line {
  const goal = GOALS.get(figure);
  const results: Line['results'] = {};
  let subject: Cell | undefined;
  for (const record of row.alone ? records.slice(0, 1) : records) {
    const cell = cellOf(record, record.outcomes.get(row) ?? [], row.figures.indexOf(figure));
    if (cell.status === 'measured') {
      if (subject?.status === 'measured') cell.ratios = ratiosOf(figure, subject, cell);
      if (cell.ratios) cell.ratio = median(cell.ratios);
      cell.holds = goal && judge(goal, record.name, cell);
    }
    subject ??= cell;
    results[record.name] = cell;
  }
  return { row: row.name, ...figure, goal, results };
}

/** One failed run leaves the row without a figure. */
function cellOf({ status, detail }: TargetRecord, outcomes: Outcome[], figureIndex: number): Cell {
  const values: number[] = [];
  const loads: number[] = [];
  for (const outcome of outcomes) {
    if (outcome.status !== 'measured') return outcome;
    values.push(outcome.values[figureIndex] ?? Number.NaN);
    loads.push(outcome.generatorLoad);
  }
  if (values.length > 0) return { status: 'measured', value: median(values), values, generatorLoad: median(loads) };
  if (status === 'failed') return { status, reason: detail };
  return { status: 'not measured', reason: status === 'missing' ? detail : 'the run was stopped' };
}

function ratiosOf({ unit }: Figure, subject: MeasuredCell, peer: MeasuredCell): number[] | undefined {
  if (unit === '%') return undefined;
  return subject.values.flatMap((own, run) => {
    const other = peer.values[run];
    if (other === undefined) return [];
    return unit.endsWith('/s') ? own / other : other / own;
  });
}

function judge(goal: Goal, target: string, { values, ratios }: MeasuredCell): boolean | undefined {
  if ('bound' in goal) return values.every((value) => isWithin(value, goal.bound));
  const margin = goal.margins[target];
  return margin === undefined ? undefined : ratios?.every((ratio) => ratio >= margin);
}

function describeMachine(): Report['machine'] {
  const model = cpus()[0]?.model;
  const cpu = model && model !== 'unknown' ? `${model}, ${process.arch}` : process.arch;
  return { cpu, cores: availableParallelism(), memoryBytes: totalmem(), node: process.version };
}
