/** Time, as the engine's host provides it. A simulation passes its own. */
export interface Clock {
  /** Milliseconds since 1970. It may jump either way, so only TTL indexes expire by it. */
  wallMs(): number;
  /** Milliseconds since some fixed moment. It never jumps. */
  monotonicMs(): number;
  /** Runs the action after the delay, unless the returned function is called first. */
  after(delayMs: number, action: () => void): () => void;
  /** Resolves in a later turn of the event loop, after waiting input has been read. */
  turn(): Promise<void>;
}

export const sleep = (clock: Clock, delayMs: number): Promise<void> =>
  new Promise((wake) => clock.after(delayMs, wake));

/** Settles as the promise does or, once the delay has passed, with what `onTimeout` gives. */
export function raceTimer<T, Late>(
  clock: Clock,
  delayMs: number,
  promise: Promise<T>,
  onTimeout: () => Late | Promise<Late>,
): Promise<T | Late> {
  return new Promise((resolve, reject) => {
    const cancel = clock.after(delayMs, () => resolve(onTimeout()));
    promise.then(resolve, reject).then(cancel);
  });
}

/** Resolves when the promise has settled, in either way, or the delay has passed. */
export const waitAtMost = (clock: Clock, delayMs: number, promise: Promise<unknown>): Promise<unknown> =>
  raceTimer(clock, delayMs, Promise.allSettled([promise]), () => undefined);
