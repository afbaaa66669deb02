import type { EventTally } from '../../engine/storage/history/tally.js';

const SAMPLE_MS = 1000;
/** Fills a sparkline on a wide terminal. */
const SAMPLES_MAX = 240;

/** The cluster's latest rates, a second each and oldest first. The node keeps them so that one look shows them. */
export class Rates {
  readonly commitsPerSecond: number[] = [];
  readonly eventsPerSecond: number[] = [];
  readonly #timer = setInterval(() => this.#sample(), SAMPLE_MS);
  #last = { commits: 0, events: 0, atMs: performance.now() };

  constructor(private readonly tally: EventTally) {}

  close(): void {
    clearInterval(this.#timer);
  }

  #sample(): void {
    const { commits, events } = this.tally;
    const [last, atMs] = [this.#last, performance.now()];
    const record = (samples: number[], count: number) => {
      if (samples.push(Math.round((1000 * count) / (atMs - last.atMs))) > SAMPLES_MAX) samples.shift();
    };
    record(this.commitsPerSecond, commits - last.commits);
    record(this.eventsPerSecond, events - last.events);
    this.#last = { commits, events, atMs };
  }
}
