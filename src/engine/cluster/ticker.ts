import type { Journal } from '../storage/journal/journal.js';
import type { SizedMark } from '../storage/journal/record.js';
import type { WriteCore } from './core.js';
import { trimmableMark } from './trimming.js';

export const TICK_MS = 500;

/** Keeps the journal moving while the cluster is idle, which advances tokens and expiry, and keeps it short. */
export class Ticker {
  #seenTicks: number;
  #seenAtMs: number;
  #trimmedThrough = 0;

  constructor(
    private readonly core: WriteCore,
    private readonly journal: Journal,
    private readonly neededFrom: () => SizedMark,
  ) {
    this.#seenTicks = core.state.head.ticks;
    this.#seenAtMs = core.clock.monotonicMs();
  }

  /** To be called after each record. Time counts from when a tick is seen, so it is never overcounted. */
  observe(): void {
    const { state, clock } = this.core;
    if (state.head.ticks === this.#seenTicks) return;
    this.#seenTicks = state.head.ticks;
    this.#seenAtMs = clock.monotonicMs();
  }

  async tick(): Promise<void> {
    const elapsedMs = Math.floor(this.core.clock.monotonicMs() - this.#seenAtMs);
    await this.core.writer.control({ kind: 'tick', since: this.#seenTicks, elapsedMs, saved: this.neededFrom() });
  }

  /** The first live node does it for all. */
  async trim(): Promise<void> {
    const { state, nodeId } = this.core;
    const mark = trimmableMark(state);
    const trimmer = state.members.firstLive();
    if (trimmer?.id !== nodeId || mark.position <= this.#trimmedThrough) return;
    await this.journal.trim(mark);
    this.#trimmedThrough = mark.position;
  }
}
