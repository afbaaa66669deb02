import { operationOf, tokenOf } from '../../../events/event.js';
import type { Token } from '../../../events/token.js';
import { paint, printable } from '../../../output/terminal.js';
import { formatCount, formatNumber } from '../../../units.js';
import { createDescriber } from './describe.js';

/** More than this between two ticks scrolls by unread, and the terminal falls behind the stream. */
const EVENTS_PER_TICK_MAX = 1000;
export const TICK_MS = 1000;

/** Describes each event until a burst, and then a count and the latest event at each tick, until it is over. */
export class BurstFolder {
  readonly #describe = createDescriber(process.stdout);
  #isFolding = false;
  #sinceTick = 0;
  /** The events that the next tick shows: all since the last if the burst has ended, and otherwise the latest. */
  #held: Buffer[] = [];
  readonly #counts = new Map<string, number>();

  /** @param liveFrom Events before it were asked for as history, and are all shown. Without it, every event is. */
  constructor(private readonly liveFrom: Token | undefined) {}

  /** What to print for these events now. */
  add(events: readonly Buffer[]): string {
    if (this.liveFrom === undefined || tokenOf(events[0] as Buffer) < this.liveFrom) return this.#describe(events);
    this.#sinceTick += events.length;
    this.#isFolding ||= this.#sinceTick > EVENTS_PER_TICK_MAX;
    if (!this.#isFolding) return this.#describe(events);
    for (const event of events) {
      const operation = operationOf(event) ?? 'other';
      this.#counts.set(operation, (this.#counts.get(operation) ?? 0) + 1);
    }
    this.#held = this.#sinceTick > EVENTS_PER_TICK_MAX ? events.slice(-1) : [...this.#held, ...events];
    return '';
  }

  /** What to print for the events that were held back. */
  tick(): string {
    this.#isFolding = this.#sinceTick > EVENTS_PER_TICK_MAX;
    const text = `${this.#isFolding ? this.#summary() : ''}${this.#describe(this.#held)}`;
    this.#sinceTick = 0;
    this.#held = [];
    this.#counts.clear();
    return text;
  }

  #summary(): string {
    const counts = [...this.#counts].sort(([, a], [, b]) => b - a);
    const total = counts.reduce((sum, [, count]) => sum + count, 0);
    const kinds = counts.map(([operation, count]) => `${formatNumber(count)} ${printable(operation)}`).join(', ');
    return `${paint(process.stdout, 'cyan', `… ${formatCount(total, 'event')}, too fast to show (${kinds}). The last:`)}\n`;
  }
}
