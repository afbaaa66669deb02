import { Doc } from '../base/bson/document.js';
import type { Value } from '../base/bson/value.js';
import { CommandError } from '../base/errors.js';
import { TEST_MS_MAX, TEST_STEPS_MAX } from '../base/limits.js';
import { stopwatch } from './stopwatch.js';

// Nothing can interrupt the test of one document, whose cost can be the size of the filter times that of the document.
// So whatever can repeat within a test charges its steps here, each worth some 20 ns. One reading of the document is
// always allowed, and a test that goes far past that is refused.

/**
 * A query is limited by the `clock`, which knows best what a step has cost. What apply runs is limited by the `count`
 * of steps, because it must come out alike on every node, at every time.
 */
export type Limit = 'clock' | 'count';

/** Reading a document takes at most a step for this many of its bytes. */
const BYTES_PER_STEP = 4;
const STEPS_PER_CLOCK_READING = 8192;
/** A stopwatch costs a system call, so it is started only for a test that has already taken this long. */
const UNWATCHED_MS = 2;

const tooSlow = () =>
  new CommandError('Overflow', `A filter may not take over ${TEST_MS_MAX} ms on one document; simplify it`);

// Tests are synchronous, so there is only ever one of them under way.
let limit: Limit | undefined;
let stepsLeft = Number.POSITIVE_INFINITY;
let overdrawnAtMs: number | undefined;
let spentMs: (() => number) | undefined;

/** Runs a test, or an update, of a document of so many bytes. Within another, it shares the effort of that one. */
export function withEffort<T>(by: Limit, documentBytes: number, work: () => T): T {
  if (limit) return work();
  limit = by;
  stepsLeft = documentBytes / BYTES_PER_STEP + (by === 'count' ? TEST_STEPS_MAX : STEPS_PER_CLOCK_READING);
  try {
    return work();
  } finally {
    limit = overdrawnAtMs = spentMs = undefined;
    stepsLeft = Number.POSITIVE_INFINITY;
  }
}

/** Whether the work under way must not depend on the clock. */
export const isCounting = (): boolean => limit === 'count';

/** Adds to what the test under way may take, for work that is in proportion to its input and yet slow. */
export function allow(steps: number): void {
  stepsLeft += steps;
}

/** Comes before the work that it pays for. Outside `withEffort` it does nothing. */
export function charge(steps: number, refusal: () => CommandError = tooSlow): void {
  stepsLeft -= steps;
  if (stepsLeft >= 0) return;
  if (limit === 'count') throw refusal();
  stepsLeft = STEPS_PER_CLOCK_READING;
  const nowMs = performance.now();
  overdrawnAtMs ??= nowMs;
  if (nowMs - overdrawnAtMs < UNWATCHED_MS) return;
  spentMs ??= stopwatch();
  if (nowMs - overdrawnAtMs >= TEST_MS_MAX && spentMs() >= TEST_MS_MAX) throw refusal();
}

export const chargeReading = (doc: Doc): void => charge(doc.byteLength / BYTES_PER_STEP);

/** Looking through a document, or along a string, covers about this many bytes in a step. */
const SKIPPED_BYTES_PER_STEP = 16;

/** The same test, which charges for each value that it is given. */
export function charged<V extends Value | undefined, F>(test: (value: V, found?: F) => boolean): typeof test {
  return (value, found) => {
    const bytes = value instanceof Doc ? value.byteLength : typeof value === 'string' ? value.length : 0;
    charge(1 + bytes / SKIPPED_BYTES_PER_STEP);
    return test(value, found);
  };
}
