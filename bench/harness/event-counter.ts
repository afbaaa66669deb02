interface Waiter {
  count: number;
  resolve(): void;
  reject(error: unknown): void;
}

/** How many events a stream has delivered. One too many is a failure, and so is a stream that broke. */
export class EventCounter {
  /** Told the new count as events arrive. */
  onArrival: ((count: number) => void) | undefined;
  #count = 0;
  #failure: unknown;
  #waiter: Waiter | undefined;

  get count(): number {
    return this.#count;
  }

  add(events: number): void {
    this.#count += events;
    this.onArrival?.(this.#count);
    this.#settle();
  }

  fail(error: unknown): void {
    this.#failure ??= error;
    this.#settle();
  }

  /** Resolves once exactly `count` events have arrived in all. */
  reach(count: number): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#waiter = { count, resolve, reject };
      this.#settle();
    });
  }

  #settle(): void {
    const waiter = this.#waiter;
    if (!waiter || (this.#count < waiter.count && !this.#failure)) return;
    this.#waiter = undefined;
    if (this.#failure) waiter.reject(this.#failure);
    else if (this.#count === waiter.count) waiter.resolve();
    else waiter.reject(new Error(`expected ${waiter.count} events, received ${this.#count}`));
  }
}
