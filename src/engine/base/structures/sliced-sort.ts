import { ITEMS_PER_STEP, type Sliced } from './sliced.js';

/** A merge sort of strings that can be paused, for lists that one call of `sort` would take too long over. */
export function* sortInSlices(strings: readonly string[]): Sliced<readonly string[]> {
  if (strings.length <= ITEMS_PER_STEP) return strings.toSorted();
  const half = strings.length >>> 1;
  const low = yield* sortInSlices(strings.slice(0, half));
  yield;
  const high = yield* sortInSlices(strings.slice(half));
  const merged: string[] = [];
  for (let [i, j] = [0, 0]; merged.length < strings.length; ) {
    if (merged.length % ITEMS_PER_STEP === 0) yield;
    const takesLow = j === high.length || (i < low.length && (low[i] as string) <= (high[j] as string));
    merged.push((takesLow ? low[i++] : high[j++]) as string);
  }
  return merged;
}
