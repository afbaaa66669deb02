import type { Span } from '../../base/bson/key.js';
import { PLAN_SPANS_MAX, REWORKED_SPANS_MAX } from '../../base/limits.js';
import { countWhile } from '../../base/structures/sorted.js';
import { arePreparedPoints } from '../match/long-lists.js';

// Lists of intervals are ascending and disjoint.

/** A span of one field's keys. `exact` if it holds a single value, so that the next field can narrow it. */
export interface Interval extends Span {
  readonly exact: boolean;
}

export const areExact = (intervals: readonly Interval[]): boolean =>
  arePreparedPoints(intervals) || intervals.every(({ exact }) => exact);

/**
 * Fewer intervals that hold the same keys and more, if these are too many to rework in one step.
 *
 * @param total How many there are together with any others that are reworked in that step.
 */
export function coarsened(intervals: readonly Interval[], total = intervals.length): readonly Interval[] {
  if (total <= REWORKED_SPANS_MAX || intervals.length < 2) return intervals;
  const run = Math.ceil(total / PLAN_SPANS_MAX);
  return Array.from({ length: Math.ceil(intervals.length / run) }, (_, at) => ({
    from: (intervals[at * run] as Interval).from,
    to: (intervals[Math.min((at + 1) * run, intervals.length) - 1] as Interval).to,
    exact: false,
  }));
}

/** Takes intervals in any order. */
export function union(intervals: readonly Interval[]): Interval[] {
  const merged: Interval[] = [];
  for (const next of intervals.toSorted((a, b) => (a.from < b.from ? -1 : Number(a.from > b.from)))) {
    const last = merged.at(-1);
    if (!last || last.to <= next.from) merged.push(next);
    else if (last.to < next.to) merged[merged.length - 1] = { from: last.from, to: next.to, exact: false };
  }
  return merged;
}

/** Of one list or more. It goes by halves, since taking one after another would read the longest again for each. */
export function intersection(lists: readonly (readonly Interval[])[]): readonly Interval[] {
  if (lists.length === 1) return lists[0] as Interval[];
  const half = lists.length >>> 1;
  const [a, b] = [intersection(lists.slice(0, half)), intersection(lists.slice(half))];
  return a.length < b.length ? intersect(a, b) : intersect(b, a);
}

function intersect(few: readonly Interval[], many: readonly Interval[]): readonly Interval[] {
  if (few.length === 1) return clipped(many, few[0] as Interval);
  // So long a list is not reworked. Either side alone holds every match, and single values read the least.
  if (many.length > REWORKED_SPANS_MAX) return areExact(few) ? few : many;
  const common: Interval[] = [];
  for (let i = 0, j = 0, x = few[0], y = many[0]; x && y; x = few[i], y = many[j]) {
    if (x.from < y.to && y.from < x.to) common.push(overlapOf(x, y));
    if (x.to < y.to) i++;
    else j++;
  }
  return common;
}

/** Those that meet the bounds are taken as they are, but for the first and the last. */
function clipped(intervals: readonly Interval[], bounds: Interval): readonly Interval[] {
  const run = intervals.slice(
    countWhile(intervals, ({ to }) => to <= bounds.from),
    countWhile(intervals, ({ from }) => from < bounds.to),
  );
  for (const at of run.length > 0 ? [0, run.length - 1] : []) run[at] = overlapOf(run[at] as Interval, bounds);
  return run;
}

function overlapOf(a: Interval, b: Interval): Interval {
  const { from } = a.from > b.from ? a : b;
  const { to } = a.to < b.to ? a : b;
  return { from, to, exact: a.exact || b.exact };
}
