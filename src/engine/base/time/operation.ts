import { CommandError } from '../errors.js';
import type { Clock } from './clock.js';

/** How long one operation may hold the event loop before it lets streams and other clients run. */
const SLICE_MS = 2;

const timedOut = () => new CommandError('MaxTimeMSExpired', 'operation exceeded time limit');
export const interrupted = () => new CommandError('Interrupted', 'operation was interrupted');

/** The turn of the operation that paused last. */
const lastTurns = new WeakMap<Clock, Promise<void>>();

/** Long operations go on one in each turn. All in one, they could keep the node from its journal for seconds. */
function nextInLine(clock: Clock): Promise<void> {
  const turn = lastTurns.get(clock)?.then(() => clock.turn()) ?? clock.turn();
  lastTurns.set(clock, turn);
  return turn;
}

/** The time that a client's request has left, and its share of the event loop. */
export class Operation {
  readonly startedMs: number;
  /** The time at its last pause, for a loop that need not read the clock again. */
  pausedMs: number;
  /** Passes a kill on, while another node has the work. */
  onKill: (() => void) | undefined;
  #isKilled = false;
  readonly #clock: Clock;
  #deadlineMs = Number.POSITIVE_INFINITY;
  #sliceStartMs: number;

  constructor(clock: Clock, timeoutMs?: number) {
    this.#clock = clock;
    this.startedMs = clock.monotonicMs();
    this.pausedMs = this.startedMs;
    this.#sliceStartMs = this.startedMs;
    this.renew(timeoutMs);
  }

  get remainingMs(): number | undefined {
    return Number.isFinite(this.#deadlineMs) ? Math.max(1, this.#deadlineMs - this.#clock.monotonicMs()) : undefined;
  }

  get isKilled(): boolean {
    return this.#isKilled;
  }

  /** Makes its next pause fail. What it has committed by then stays. */
  kill(): void {
    this.#isKilled = true;
    this.onKill?.();
  }

  /** Starts the limit afresh, as each `getMore` of a cursor does. None, or 0, is no limit. */
  renew(timeoutMs: number | undefined): void {
    this.#deadlineMs = timeoutMs ? this.#clock.monotonicMs() + timeoutMs : Number.POSITIVE_INFINITY;
  }

  /** To be awaited between pieces of long work. */
  async pause(): Promise<void> {
    const nowMs = this.#clock.monotonicMs();
    this.pausedMs = nowMs;
    if (this.#isKilled) throw interrupted();
    if (nowMs > this.#deadlineMs) throw timedOut();
    if (nowMs - this.#sliceStartMs < SLICE_MS) return;
    await nextInLine(this.#clock);
    this.#sliceStartMs = this.#clock.monotonicMs();
  }

  /** Waits for the promise, but not past the deadline. */
  wait<T>(promise: Promise<T>): Promise<T> {
    const { remainingMs } = this;
    if (remainingMs === undefined) return promise;
    return new Promise((resolve, reject) => {
      const cancel = this.#clock.after(remainingMs, () => reject(timedOut()));
      promise.then(resolve, reject).finally(cancel);
    });
  }
}
