import { wallMsOf } from '../events/event.js';
import { formatCount, formatDuration, formatElapsed, formatNumber } from '../units.js';
import type { Batch } from './destination.js';

const RATE_WINDOW_MS = 1000;

/** Counts what has been delivered. Lag is how long ago the last event that was delivered had been written. */
export class DeliveryMeter {
  count = 0;
  #lagMs = 0;
  #perSecond: number | undefined;
  #window = { count: 0, sinceMs: performance.now() };

  add({ events }: Batch): void {
    const last = events.at(-1);
    this.count += events.length;
    if (last) this.#lagMs = Math.max(0, Date.now() - (wallMsOf(last) ?? Date.now()));
    if (performance.now() - this.#window.sinceMs < RATE_WINDOW_MS) return;
    this.#perSecond = this.#rateInWindow();
    this.#window = { count: this.count, sinceMs: performance.now() };
  }

  get isIdle(): boolean {
    return this.count === this.#window.count && !this.#perSecond;
  }

  describe(): string {
    const total = `Delivered ${formatCount(this.count, 'event')}`;
    if (this.isIdle) return `${total}, and waiting for more`;
    const lag = this.#lagMs < 1000 ? formatDuration(this.#lagMs) : formatElapsed(this.#lagMs);
    return `${total}, ${formatNumber(this.#perSecond || this.#rateInWindow())}/s, lag ${lag}`;
  }

  #rateInWindow(): number {
    return Math.ceil((1000 * (this.count - this.#window.count)) / (performance.now() - this.#window.sinceMs));
  }
}
