import { setImmediate as settle } from 'node:timers/promises';
import { countWhile } from '../../../src/engine/base/structures/sorted.js';

interface Timer {
  readonly atMs: number;
  action: (() => void) | undefined;
}

/** Simulated time. Actions run one by one, each after all the promise callbacks that the last one caused. */
export class Scheduler {
  nowMs = 0;
  /** Latest first. Those due together run in the order in which they were set. */
  readonly #timers: Timer[] = [];

  after(delayMs: number, action: () => void): () => void {
    const timer: Timer = { atMs: this.nowMs + delayMs, action };
    this.#timers.splice(
      countWhile(this.#timers, ({ atMs }) => atMs > timer.atMs),
      0,
      timer,
    );
    return () => {
      timer.action = undefined;
    };
  }

  sleep(delayMs: number): Promise<void> {
    return new Promise((wake) => this.after(delayMs, wake));
  }

  /** Lets time pass until the work is done. */
  async run<T>(work: Promise<T>): Promise<T> {
    let isDone = false;
    const finish = () => {
      isDone = true;
    };
    work.then(finish, finish);
    for (await settle(); !isDone; ) {
      const timer = this.#timers.pop();
      if (!timer) throw new Error('everything is waiting, and no timer is set');
      if (!timer.action) continue;
      this.nowMs = timer.atMs;
      timer.action();
      await settle();
    }
    return work;
  }
}
