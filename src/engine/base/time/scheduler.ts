import { Deferred } from '../structures/deferred.js';
import type { Clock } from './clock.js';

/** How long one piece of work may hold the thread before it lets streams and other clients run. */
const SLICE_MS = 2;
/** How long all long work together may hold one turn of the event loop, when many requests begin in the same turn. */
const TURN_MS = 15;
/** Applying records holds up every writer, so it has longer slices, and an ordinary record fits one. */
const URGENT_SLICE_MS = 10;
/** The most waiting work that resumes in one turn. Less does if it uses up a slice. */
const RESUMPTIONS_PER_TURN_MAX = 64;

/** A background job that repeats. */
export interface RepeatingJob {
  /** Has the next run begin after this delay, if that is sooner than its interval. */
  hurry(delayMs: number): void;
}

/**
 * Shares a node's one thread. Work is charged by the clock, so it pays for whatever it costs: a loop asks `isOver`
 * between its steps, and once its slice is used up it awaits `yield`. Work that has yielded resumes in order of
 * arrival, for one slice of each turn of the event loop, and the rest of the turn belongs to new requests.
 */
export class Scheduler {
  /** Those in `#resuming` came first, and are in reverse order, so that the line never has to be shifted. */
  #waiting: Deferred[] = [];
  #resuming: Deferred[] = [];
  #isResuming = false;
  #turnStartedMs: number | undefined;
  readonly #runningJobs = new Set<string>();
  readonly #timers = new Set<() => void>();
  #isStopped = false;

  /** @param onError Is told when a background job fails. */
  constructor(
    readonly clock: Clock,
    private readonly onError: (job: string, error: unknown) => void,
  ) {}

  get isStopped(): boolean {
    return this.#isStopped;
  }

  /** Whether work whose slice began at that time must yield. */
  isOver(sliceStartedMs: number, nowMs = this.clock.monotonicMs()): boolean {
    const turnStartedMs = this.#turnStartedMs ?? this.#beginTurn(nowMs);
    // Work that began in an earlier turn has waited for something since, which is as good as yielding.
    return nowMs - Math.max(sliceStartedMs, turnStartedMs) >= SLICE_MS || nowMs - turnStartedMs >= TURN_MS;
  }

  /** Resolves in a later turn of the event loop, after all the work that yielded earlier. */
  yield(): Promise<void> {
    const resumed = new Deferred();
    this.#waiting.push(resumed);
    if (!this.#isResuming) void this.#resumeWaiting();
    return resumed.promise;
  }

  /**
   * Runs work that all other work waits for. It begins at once, and goes on in every turn without standing in line.
   *
   * @param slice Works until `isOver` says to stop, and returns whether there is more to do.
   */
  runUrgently(slice: (isOver: () => boolean) => boolean): void {
    const { clock } = this;
    const untilMs = clock.monotonicMs() + URGENT_SLICE_MS;
    if (slice(() => clock.monotonicMs() >= untilMs)) void clock.turn().then(() => this.runUrgently(slice));
  }

  /** Starts a background job when its turn comes, unless one of that name is still running. */
  start(name: string, job: () => unknown): void {
    if (this.#runningJobs.has(name)) return;
    this.#runningJobs.add(name);
    void this.yield()
      .then(() => this.#run(name, job))
      .then(() => this.#runningJobs.delete(name));
  }

  /** Lets work that nobody waits for run to its end, and reports its failure as that of a background job. */
  detach(name: string, work: unknown): void {
    Promise.resolve(work).catch((error) => this.#isStopped || this.onError(name, error));
  }

  /** Runs a background job again and again, with the interval between the end of one run and the next. */
  every(intervalMs: number, name: string, job: () => unknown): RepeatingJob {
    let cancel: (() => void) | undefined;
    let delayMs = intervalMs;
    const schedule = () => {
      cancel = this.#after(delayMs, async () => {
        cancel = undefined;
        delayMs = intervalMs;
        await this.#run(name, job);
        schedule();
      });
    };
    schedule();
    return {
      hurry: (soonerMs) => {
        if (soonerMs >= delayMs) return;
        delayMs = soonerMs;
        if (!cancel) return;
        cancel();
        schedule();
      },
    };
  }

  /** No background job begins after this. Work that has yielded still resumes, so that it can end. */
  stop(): void {
    this.#isStopped = true;
    for (const cancel of this.#timers) cancel();
  }

  #beginTurn(nowMs: number): number {
    this.#turnStartedMs = nowMs;
    void this.clock.turn().then(() => {
      this.#turnStartedMs = undefined;
    });
    return nowMs;
  }

  async #resumeWaiting(): Promise<void> {
    const { clock } = this;
    this.#isResuming = true;
    for (let count = 1; count > 0; count = this.#waiting.length + this.#resuming.length) {
      let sliceStartedMs: number | undefined;
      const resumeNext = () => {
        const nowMs = clock.monotonicMs();
        sliceStartedMs ??= this.#beginTurn(nowMs);
        if (nowMs - sliceStartedMs < SLICE_MS) this.#takeNext()?.resolve();
      };
      // These callbacks share a turn, but each runs only when the work before it has reached its next wait.
      const length = Math.min(count, RESUMPTIONS_PER_TURN_MAX);
      await Promise.all(Array.from({ length }, () => clock.turn().then(resumeNext)));
    }
    this.#isResuming = false;
  }

  #takeNext(): Deferred | undefined {
    if (this.#resuming.length === 0) [this.#resuming, this.#waiting] = [this.#waiting.reverse(), []];
    return this.#resuming.pop();
  }

  async #run(name: string, job: () => unknown): Promise<void> {
    try {
      if (!this.#isStopped) await job();
    } catch (error) {
      if (!this.#isStopped) this.onError(name, error);
    }
  }

  #after(delayMs: number, action: () => void): (() => void) | undefined {
    if (this.#isStopped) return undefined;
    const cancel = () => {
      this.#timers.delete(cancel);
      cancelTimer();
    };
    const cancelTimer = this.clock.after(delayMs, () => {
      this.#timers.delete(cancel);
      action();
    });
    this.#timers.add(cancel);
    return cancel;
  }
}
