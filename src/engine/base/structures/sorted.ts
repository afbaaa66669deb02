import { ITEMS_PER_STEP, type Sliced } from '../time/sliced.js';

/** How many items at the start pass the test, in a list where those that pass come first. */
export function countWhile<T>(items: readonly T[], passes: (item: T) => boolean): number {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (passes(items[middle] as T)) low = middle + 1;
    else high = middle;
  }
  return low;
}

export const byKey = (a: { readonly key: string }, b: { readonly key: string }): number =>
  a.key < b.key ? -1 : Number(a.key > b.key);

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
