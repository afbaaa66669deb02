import { readFileSync, writeFileSync } from 'node:fs';
import type { Profiler } from 'node:inspector';
import { basename } from 'node:path';
import type { Interval } from './meter.js';

const HOTTEST_SHOWN = 20;

/** Cuts a CPU profile down to the measured intervals, so that start-up, loading and warm-up do not hide the row. */
export function trimProfile(path: string, intervals: readonly Interval[]): Profiler.Profile {
  const whole: Profiler.Profile = JSON.parse(readFileSync(path, 'utf8'));
  const samples: number[] = [];
  const timeDeltas: number[] = [];
  let atUs = whole.startTime;
  let current = 0;
  for (const [index, node] of (whole.samples ?? []).entries()) {
    const deltaUs = whole.timeDeltas?.[index] ?? 0;
    atUs += deltaUs;
    while (atUs > (intervals[current]?.endUs ?? Infinity)) current++;
    if (atUs < (intervals[current]?.startUs ?? Infinity)) continue;
    samples.push(node);
    timeDeltas.push(deltaUs);
  }
  const endTime = timeDeltas.reduce((sum, deltaUs) => sum + deltaUs, whole.startTime);
  const trimmed = { ...whole, samples, timeDeltas, endTime };
  writeFileSync(path, JSON.stringify(trimmed));
  return trimmed;
}

/** One line a function, by its own share of the samples. */
export function hottestFunctions({ nodes, samples = [] }: Profiler.Profile): string[] {
  const names = new Map(nodes.map(({ id, callFrame }) => [id, describe(callFrame)]));
  const counts = new Map<string | undefined, number>();
  for (const name of samples.map((id) => names.get(id))) counts.set(name, (counts.get(name) ?? 0) + 1);
  return [...counts]
    .sort(([, a], [, b]) => b - a)
    .slice(0, HOTTEST_SHOWN)
    .map(([name, count]) => `${((100 * count) / samples.length).toFixed(1).padStart(6)}%  ${name}`);
}

function describe({ functionName, url, lineNumber }: Profiler.ProfileNode['callFrame']): string {
  return `${functionName || '(anonymous)'}${url && `  ${basename(url)}:${lineNumber + 1}`}`;
}
