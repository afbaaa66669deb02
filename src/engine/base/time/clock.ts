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
