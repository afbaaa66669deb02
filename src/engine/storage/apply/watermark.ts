import { Deferred } from '../../base/structures/deferred.js';

/** A rising number that callers can wait for. */
export class Watermark {
  #waiters: { readonly target: number; readonly reached: Deferred }[] = [];

  constructor(private value: number) {}

  reached(target: number): Promise<void> {
    if (target <= this.value) return Promise.resolve();
    const reached = new Deferred();
    this.#waiters.push({ target, reached });
    return reached.promise;
  }

  raise(value: number): void {
    this.value = value;
    if (this.#waiters.length === 0) return;
    for (const { target, reached } of this.#waiters) if (target <= value) reached.resolve();
    this.#waiters = this.#waiters.filter(({ target }) => target > value);
  }

  failWaiters(error: Error): void {
    for (const { reached } of this.#waiters.splice(0)) reached.reject(error);
  }
}
