import { CommandError } from '../errors.js';
import { DONE } from '../structures/deferred.js';
import type { Sliced } from '../structures/sliced.js';
import { raceTimer } from './clock.js';
import type { Scheduler } from './scheduler.js';
import { type Search, SearchTally } from './search-tally.js';

const timedOut = () => new CommandError('MaxTimeMSExpired', 'operation exceeded time limit');
export const interrupted = () => new CommandError('Interrupted', 'operation was interrupted');

/** One request or background job: the time that it has left, whether it has been killed, and its slice of the thread. */
export class Operation {
  readonly startedMs: number;
  /** Undefined until it has searched a collection. */
  searches: SearchTally | undefined;
  #isKilled = false;
  #killListeners: Set<() => void> | undefined;
  #deadlineMs = Number.POSITIVE_INFINITY;
  /** The first begins when it first asks, since until then the thread has mostly served the requests that came with it. */
  #sliceStartedMs: number | undefined;

  constructor(
    readonly scheduler: Scheduler,
    timeoutMs?: number,
  ) {
    this.startedMs = scheduler.clock.monotonicMs();
    this.renew(timeoutMs);
  }

  get remainingMs(): number | undefined {
    return Number.isFinite(this.#deadlineMs) ? Math.max(1, this.#deadlineMs - this.#nowMs) : undefined;
  }

  get isKilled(): boolean {
    return this.#isKilled;
  }

  /** Whether `pause` would yield or throw. A loop with short steps asks this first, which spares it a promise a step. */
  get mustPause(): boolean {
    const nowMs = this.#nowMs;
    this.#sliceStartedMs ??= nowMs;
    return this.#isKilled || nowMs > this.#deadlineMs || this.scheduler.isOver(this.#sliceStartedMs, nowMs);
  }

  beginSearch(search: Search): void {
    this.searches = this.searches?.add(search) ?? new SearchTally(search);
  }

  /** Makes its present wait, or its next pause, fail. What it has committed by then stays. */
  kill(): void {
    this.#isKilled = true;
    for (const listener of this.#killListeners ?? []) listener();
  }

  /** Calls the listener if the operation is killed before the returned function is called. */
  onKill(listener: () => void): () => void {
    this.#killListeners ??= new Set();
    this.#killListeners.add(listener);
    return () => this.#killListeners?.delete(listener);
  }

  /** Starts the limit afresh, as each `getMore` of a cursor does. None, or 0, is no limit. */
  renew(timeoutMs: number | undefined): void {
    this.#deadlineMs = timeoutMs ? this.#nowMs + timeoutMs : Number.POSITIVE_INFINITY;
  }

  /** To be awaited between the steps of long work. It yields the thread if the slice is used up. */
  async pause(): Promise<void> {
    if (this.mustPause) await this.yield();
  }

  /** Lets other work run, and then begins a new slice. Throws if the operation has been killed or is out of time. */
  async yield(): Promise<void> {
    this.#check();
    await this.scheduler.yield();
    this.#sliceStartedMs = this.#nowMs;
  }

  /** Runs work to its end, and yields the thread whenever its slice is used up. */
  async run<T>(work: Sliced<T>): Promise<T> {
    for (let step = work.next(); ; step = work.next()) {
      if (step.done) return step.value;
      if (this.mustPause) await this.yield();
    }
  }

  /** Waits for the promise, but not past the deadline or a kill. */
  wait<T>(promise: Promise<T>): Promise<T> {
    if (promise === DONE && !this.#isKilled) return promise;
    return new Promise((resolve, reject) => {
      const stopListening = this.onKill(() => reject(interrupted()));
      this.finish(promise).then(resolve, reject).then(stopListening);
      if (this.#isKilled) reject(interrupted());
    });
  }

  /** Waits for work that is too late to kill, such as a commit that has been proposed, but not past the deadline. */
  finish<T>(promise: Promise<T>): Promise<T> {
    const { remainingMs } = this;
    if (remainingMs === undefined) return promise;
    return raceTimer(this.scheduler.clock, remainingMs, promise, () => Promise.reject(timedOut()));
  }

  get #nowMs(): number {
    return this.scheduler.clock.monotonicMs();
  }

  #check(): void {
    if (this.#isKilled) throw interrupted();
    if (this.#nowMs > this.#deadlineMs) throw timedOut();
  }
}
