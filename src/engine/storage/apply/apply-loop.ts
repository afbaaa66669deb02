import { Deferred } from '../../base/structures/deferred.js';
import type { Sliced } from '../../base/structures/sliced.js';
import type { Scheduler } from '../../base/time/scheduler.js';
import type { Checkpointer } from '../checkpoint/checkpointer.js';

/** Records that wait beyond this are applied without a pause, which keeps the journal from delivering more. */
const WAITING_BYTES_MAX = 64 * 1024 * 1024;

interface Task {
  readonly work: Sliced<unknown>;
  readonly bytes: number;
  readonly done: Deferred<unknown> | undefined;
}

/**
 * The one place where a node's store changes. It runs records, checkpoints and upkeep one after the other, in slices,
 * so none of them ever meets another half done. Reads go on between the slices: they are as of the last commit that is
 * whole, and the rows of a later one are newer than any snapshot.
 */
export class ApplyLoop {
  #tasks: Task[] = [];
  #doneCount = 0;
  #waitingBytes = 0;
  #isRunning = false;
  /** Whether it has stopped until the storage thread is idle. */
  #isParked = false;
  /** Runs in the middle of a task whose rows no longer fit in memory. */
  #spill: Sliced | undefined;
  #stoppedBy: Error | undefined;

  /** @param onError Is told of a failure, which leaves the store half changed. */
  constructor(
    private readonly scheduler: Scheduler,
    private readonly checkpointer: Checkpointer,
    private readonly onError: (error: unknown) => void,
  ) {}

  get isBusy(): boolean {
    return this.#isRunning;
  }

  /** Begins at once if nothing is ahead of it. @param bytes What it holds in memory until then. */
  add(work: Sliced, bytes: number): void {
    this.#enqueue({ work, bytes, done: undefined });
  }

  /** The same for work that has a result. It rejects if the loop is stopped first. */
  run<T>(work: Sliced<T>): Promise<T> {
    const done = new Deferred<unknown>();
    this.#enqueue({ work, bytes: 0, done });
    return done.promise as Promise<T>;
  }

  stop(error: Error): void {
    this.#stoppedBy = error;
    for (const { done } of this.#tasks.splice(0)) done?.reject(error);
  }

  #enqueue(task: Task): void {
    if (this.#stoppedBy) return void task.done?.reject(this.#stoppedBy);
    this.#tasks.push(task);
    this.#waitingBytes += task.bytes;
    if (!this.#isRunning || (this.#isParked && this.#isFlooded)) this.#resume();
  }

  get #isFlooded(): boolean {
    return this.#waitingBytes > WAITING_BYTES_MAX;
  }

  #resume(): void {
    this.#isRunning = true;
    this.#isParked = false;
    this.scheduler.runUrgently((isOver) => this.#runSlice(isOver));
  }

  /** Returns whether there is more to do at once. */
  #runSlice(isOver: () => boolean): boolean {
    const { checkpointer } = this;
    try {
      while (this.#step() && (this.#isFlooded || !(checkpointer.isAwaited || isOver())));
    } catch (error) {
      this.onError(error);
    }
    this.#tasks.splice(0, this.#doneCount);
    this.#doneCount = 0;
    this.#isRunning = this.#tasks.length > 0;
    this.#isParked = this.#isRunning && checkpointer.isAwaited;
    if (this.#isParked) void checkpointer.idle.then(() => this.#isParked && this.#resume());
    return this.#isRunning && !this.#isParked;
  }

  #step(): boolean {
    const task = this.#tasks[this.#doneCount];
    if (!task) return false;
    if (this.checkpointer.isOverfull) this.#spill ??= this.checkpointer.spill();
    if (this.#spill) {
      if (this.#spill.next().done) this.#spill = undefined;
      return true;
    }
    const step = task.work.next();
    if (step.done) {
      this.#doneCount++;
      this.#waitingBytes -= task.bytes;
      task.done?.resolve(step.value);
    }
    return this.#doneCount < this.#tasks.length;
  }
}
