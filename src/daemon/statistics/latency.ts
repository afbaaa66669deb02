/** The upper bounds of the buckets. A read from memory falls in the first, and what users call stuck in the last. */
export const LATENCY_BOUNDS_MS = [0.25, 0.5, 1, 2.5, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 60_000];

/** How many commands ended, and how long they took in all. */
export class Usage {
  count = 0;
  totalMs = 0;

  add(elapsedMs: number): void {
    this.count++;
    this.totalMs += elapsedMs;
  }
}

export class LatencyHistogram extends Usage {
  /** One for each bound, and a last for all that took longer. */
  readonly buckets: number[] = new Array(LATENCY_BOUNDS_MS.length + 1).fill(0);

  override add(elapsedMs: number): void {
    super.add(elapsedMs);
    let at = 0;
    while (at < LATENCY_BOUNDS_MS.length && elapsedMs > (LATENCY_BOUNDS_MS[at] as number)) at++;
    (this.buckets[at] as number)++;
  }
}
