import { Doc } from '../../base/bson/document.js';
import type { Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import { EXPRESSION_MS_MAX, EXPRESSION_STEPS_MAX, EXPRESSIONS_TOGETHER_MS_MAX } from '../../base/limits.js';
import { stopwatch } from '../stopwatch.js';

// Nothing can interrupt an expression, so its work is bounded three times over: by itself, together with the others that
// run on the same document without a pause, and together with the other constants of its command. Evaluation is
// synchronous, so there is only ever one of each under way.

/** Handling this many bytes takes about as long as one turn of a loop. */
const BYTES_PER_STEP = 2048;
const TICKS_PER_CLOCK_READING = 8;
const COMPARISONS_PER_CLOCK_READING = 1024;
/** A stopwatch costs a system call, so it is started only for work that has already taken this long. */
const UNWATCHED_MS = 5;

const tooMuchWork = (problem: string) => new CommandError('ExceededMemoryLimit', problem);

/** A limit on processor time, which counts from the first reading of the clock after it has begun. */
class Deadline {
  isRunning = false;
  #firstReadingMs: number | undefined;
  #spentMs: (() => number) | undefined;

  constructor(
    private readonly msMax: number,
    private readonly subject: string,
  ) {}

  /** Within other work that it bounds, this shares the time of that. */
  run<Input, T>(work: (input: Input) => T, input: Input): T {
    if (this.isRunning) return work(input);
    this.isRunning = true;
    try {
      return work(input);
    } finally {
      this.isRunning = false;
      this.#firstReadingMs = this.#spentMs = undefined;
    }
  }

  check(nowMs: number): void {
    if (!this.isRunning) return;
    this.#firstReadingMs ??= nowMs;
    const elapsedMs = nowMs - this.#firstReadingMs;
    if (elapsedMs < UNWATCHED_MS) return;
    this.#spentMs ??= stopwatch();
    if (elapsedMs < this.msMax) return;
    const spentMs = this.#spentMs();
    if (spentMs >= this.msMax)
      throw tooMuchWork(`${this.subject} may not take more than ${this.msMax} ms on one document`);
    // The machine ran something else for part of that time.
    this.#firstReadingMs = nowMs - spentMs;
  }
}

const OF_ONE = new Deadline(EXPRESSION_MS_MAX, 'an expression');
const OF_ALL = new Deadline(EXPRESSIONS_TOGETHER_MS_MAX, 'all the expressions of a stage, an update or a stream');
let steps = 0;
let ticksLeft = TICKS_PER_CLOCK_READING;
let constantsMs = 0;

/** The same expression, held to the limits of one. */
export const bounded =
  <T>(evaluate: (root: Doc) => T) =>
  (root: Doc): T => {
    steps = 0;
    return OF_ONE.run(evaluate, root);
  };

/** Runs work on one document that may evaluate any number of expressions, and holds it to the limit of them all. */
export const evaluateTogether = <T>(work: () => T): T => OF_ALL.run(work, undefined);

/** Comes before work whose cost grows with a value. */
export function checkTime(): void {
  ticksLeft = TICKS_PER_CLOCK_READING;
  if (!OF_ONE.isRunning && !OF_ALL.isRunning) return;
  const nowMs = performance.now();
  OF_ONE.check(nowMs);
  OF_ALL.check(nowMs);
}

/** Comes before work that is nearly always quicker than reading the clock, as comparing two values is. */
export function tick(): void {
  if (--ticksLeft <= 0) checkTime();
}

/** Counts turns of a loop. */
export function spend(turns: number, bytes = 0): void {
  const spent = turns + bytes / BYTES_PER_STEP;
  steps += spent;
  if (steps > EXPRESSION_STEPS_MAX) {
    throw tooMuchWork(`an expression may not take more than ${EXPRESSION_STEPS_MAX} steps on one document`);
  }
  ticksLeft -= Math.floor(spent);
  if (ticksLeft <= 0) checkTime();
}

/** A sorted copy. One sort of a long array can take far longer than an expression may. */
export function sortInTime(values: readonly Value[], compare: (left: Value, right: Value) => number): Value[] {
  let count = 0;
  return values.toSorted((left, right) => {
    if (++count % COMPARISONS_PER_CLOCK_READING === 0) checkTime();
    return compare(left, right);
  });
}

/** Whether the command that is being compiled may work out another constant. */
export const hasTimeForConstants = (): boolean => constantsMs < EXPRESSION_MS_MAX;

export const tooManyConstants = (): CommandError =>
  tooMuchWork(`the expressions that read no document may not take more than ${EXPRESSION_MS_MAX} ms together`);

/** A command is compiled without a pause, so its constants are those that are worked out before the next microtask. */
export function workOutConstant<T>(evaluate: (root: Doc) => T): T {
  if (constantsMs === 0) {
    queueMicrotask(() => {
      constantsMs = 0;
    });
  }
  const startedMs = performance.now();
  try {
    return bounded(evaluate)(Doc.EMPTY);
  } finally {
    constantsMs += performance.now() - startedMs;
  }
}
