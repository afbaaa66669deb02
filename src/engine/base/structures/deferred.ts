/** A promise that is settled from outside: `Promise.withResolvers`, which Node 20 lacks. */
export class Deferred<T = void> {
  resolve!: (value: T) => void;
  reject!: (error: unknown) => void;
  readonly promise = new Promise<T>((resolve, reject) => {
    this.resolve = resolve;
    this.reject = reject;
  });
}

/** What to return for a wait that is over before it begins. Waiting for it costs next to nothing. */
export const DONE: Promise<void> = Promise.resolve();
