import { Doc } from '../../base/bson/document.js';
import { isArray, type Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import {
  COMMAND_DEPTH_MAX,
  EXPRESSION_MS_MAX,
  EXPRESSION_STEPS_MAX,
  INTERMEDIATE_BYTES_MAX,
} from '../../base/limits.js';
import { stopwatch } from '../stopwatch.js';

/** About what an element's type, name and a fixed-size value take. */
export const ELEMENT_BYTES = 16;

/** Handling this many bytes takes about as long as one turn of a loop. */
const BYTES_PER_STEP = 2048;
const STEPS_PER_CLOCK_READING = 16;
const COMPARISONS_PER_CLOCK_READING = 1024;
/** A stopwatch costs a system call, so it is started only for an expression that has already taken this long. */
const UNWATCHED_MS = 5;

/** Bounds the work of an expression on one document, since nothing can interrupt it. */
export class Budget {
  #steps = 0;
  #stepsAtNextReading = STEPS_PER_CLOCK_READING;
  #firstReadingMs: number | undefined;
  #spentMs: (() => number) | undefined;

  reset(): void {
    this.#steps = 0;
    this.#stepsAtNextReading = STEPS_PER_CLOCK_READING;
    this.#firstReadingMs = undefined;
    this.#spentMs = undefined;
  }

  /** Counts turns of a loop. */
  spend(steps: number, bytes = 0): void {
    this.#steps += steps + bytes / BYTES_PER_STEP;
    if (this.#steps < this.#stepsAtNextReading) return;
    if (this.#steps > EXPRESSION_STEPS_MAX) throw tooMuchWork(`${EXPRESSION_STEPS_MAX} steps`);
    this.#stepsAtNextReading = this.#steps + STEPS_PER_CLOCK_READING;
    this.checkTime();
  }

  /** A sorted copy. One sort of a long array can take far longer than an expression may. */
  sort(values: readonly Value[], compare: (left: Value, right: Value) => number): Value[] {
    let count = 0;
    return values.toSorted((left, right) => {
      if (++count % COMPARISONS_PER_CLOCK_READING === 0) this.checkTime();
      return compare(left, right);
    });
  }

  /** Comes before work whose cost grows with a value, which one turn of a loop may do any amount of. */
  checkTime(): void {
    const nowMs = performance.now();
    this.#firstReadingMs ??= nowMs;
    const elapsedMs = nowMs - this.#firstReadingMs;
    if (elapsedMs < UNWATCHED_MS) return;
    this.#spentMs ??= stopwatch();
    if (elapsedMs < EXPRESSION_MS_MAX) return;
    const spentMs = this.#spentMs();
    if (spentMs >= EXPRESSION_MS_MAX) throw tooMuchWork(`${EXPRESSION_MS_MAX} ms`);
    // The machine ran something else for part of that time.
    this.#firstReadingMs = nowMs - spentMs;
  }
}

const tooMuchWork = (limit: string) =>
  new CommandError('ExceededMemoryLimit', `an expression may not take more than ${limit} on one document`);

export function checkBytes(bytes: number, operator: string): number {
  if (bytes > INTERMEDIATE_BYTES_MAX) {
    throw new CommandError('ExceededMemoryLimit', `${operator} would build more than ${INTERMEDIATE_BYTES_MAX} bytes`);
  }
  return bytes;
}

const tooDeep = () => new CommandError('Overflow', `a value may not nest more than ${COMMAND_DEPTH_MAX} levels deep`);

/**
 * Roughly the bytes of a value once it is written out. Values share their parts, so one that is small in memory
 * can be vast; the count stops soon after it passes what any value may have.
 */
export function sizeOf(value: Value | undefined, depth = 0): number {
  if (typeof value === 'string') return ELEMENT_BYTES + value.length;
  if (typeof value !== 'object' || value === null) return ELEMENT_BYTES;
  if (value instanceof Doc) return ELEMENT_BYTES + value.byteLength;
  if (!isArray(value)) return ELEMENT_BYTES + ('bytes' in value ? value.bytes.length : 0);
  if (depth > COMMAND_DEPTH_MAX) throw tooDeep();
  let bytes = ELEMENT_BYTES;
  for (const element of value) {
    bytes += sizeOf(element, depth + 1);
    if (bytes > INTERMEDIATE_BYTES_MAX) break;
  }
  return bytes;
}

export function checkDepth(value: Value | undefined, depth = 0): void {
  if (depth > COMMAND_DEPTH_MAX) throw tooDeep();
  if (value instanceof Doc) for (const field of value.fields) checkDepth(field[1], depth + 1);
  else if (isArray(value)) for (const element of value) checkDepth(element, depth + 1);
}

/** A copy for holding on to. What is read from a document keeps all of that document's bytes alive. */
export function detached(value: Value): Value {
  if (typeof value !== 'object' || value === null) return value;
  if (isArray(value)) return value.map(detached);
  if (value instanceof Doc) return value.detach();
  return 'bytes' in value ? (Doc.from({ value }).detach().get('value') as Value) : value;
}

/** The document as bytes alone, copied if they are a small part of a large buffer, so that its length says what it holds. */
export function compacted(doc: Doc): Doc {
  const bytes = doc.toBytes();
  return Doc.read(bytes.buffer.byteLength > 2 * bytes.length + Buffer.poolSize ? Buffer.from(bytes) : bytes);
}
