import { ITEMS_PER_STEP, type Sliced } from './sliced.js';

const byCodeUnits = (a: unknown, b: unknown): number => ((a as string) <= (b as string) ? -1 : 1);

/**
 * A stable merge sort that can be paused, for lists that one call of `sort` would take too long over.
 *
 * @param compare Strings need none.
 */
export function* sortInSlices<T>(items: readonly T[], compare?: (a: T, b: T) => number): Sliced<readonly T[]> {
  if (items.length <= ITEMS_PER_STEP) return items.toSorted(compare);
  const half = items.length >>> 1;
  const low = yield* sortInSlices(items.slice(0, half), compare);
  yield;
  const high = yield* sortInSlices(items.slice(half), compare);
  const merged: T[] = [];
  const order = compare ?? byCodeUnits;
  for (let [i, j] = [0, 0]; merged.length < items.length; ) {
    if (merged.length % ITEMS_PER_STEP === 0) yield;
    const takesLow = j === high.length || (i < low.length && order(low[i] as T, high[j] as T) <= 0);
    merged.push((takesLow ? low[i++] : high[j++]) as T);
  }
  return merged;
}
