/**
 * Synchronous work that can be done in slices. Each `yield` marks a point at which it may be paused, and whoever runs it
 * decides by the clock whether it is.
 */
export type Sliced<T = void> = Generator<void, T>;

/** Runs it without a pause, where there is nobody to keep waiting. */
export function runToEnd<T>(work: Sliced<T>): T {
  for (;;) {
    const step = work.next();
    if (step.done) return step.value;
  }
}

/** How many cheap items, such as keys to look up, go between two points at which work may be paused. */
export const ITEMS_PER_STEP = 4096;

/** Work that has no point at which to pause. It is not begun until it is run. */
// biome-ignore lint/correctness/useYield: it is a generator only so that it can stand in line with those that yield.
export function* atOnce<T>(work: () => T): Sliced<T> {
  return work();
}
