import { operationOf, tokenOf, wallMsOf } from '../events/event.js';
import type { Moment } from '../events/moment.js';
import { plainPartOf, type Token, tokenPrefix } from '../events/token.js';
import { copiedAt } from '../events/token-parts.js';
import type { CursorBatch } from './cursor.js';

/** Where a watch stops: after the events whose tokens begin with `prefix`, or at the first of them past `wallMs`. */
interface End {
  readonly prefix: string;
  readonly wallMs?: number;
}

function toEnd(until: Moment | Token): End {
  if (typeof until === 'string') return { prefix: plainPartOf(until) };
  const { seconds, increment, wallMs } = until;
  return { prefix: increment === undefined ? tokenPrefix(seconds) : tokenPrefix(seconds, increment), wallMs };
}

/** The part of a batch that is to be printed. */
interface Cut {
  readonly events: Buffer[];
  readonly position: Token;
  /** Why nothing follows it, if nothing does. */
  readonly ending?: 'complete' | 'invalidated';
}

/**
 * Applies `--until` and `--limit`, and the fraction of a second in `--since` that a cluster time cannot hold. Half a
 * snapshot is the state of no moment, so `--until` waits for one to be complete.
 */
export class Bounds {
  /** How many more events may be printed. */
  remaining: number;
  #since: Moment | undefined;
  readonly #end: End | undefined;

  constructor({ since, until, limit }: { since?: Moment; until?: Moment | Token; limit?: number }) {
    this.remaining = limit ?? Number.POSITIVE_INFINITY;
    this.#since = since;
    this.#end = until === undefined ? undefined : toEnd(until);
  }

  /** @param before The position in front of this batch. */
  cut(batch: CursorBatch, before: Token): Cut {
    const candidates = this.#withoutEarly(batch.events);
    const reachesEnd = this.#end !== undefined && batch.position >= this.#end.prefix;
    const beyond = reachesEnd ? candidates.findIndex((event) => this.#isBeyond(event)) : -1;
    const events = candidates.slice(0, Math.min(beyond < 0 ? candidates.length : beyond, this.remaining));
    const last = events.at(-1);
    this.remaining -= events.length;

    if (beyond >= 0 || this.remaining === 0) {
      const ending = last && operationOf(last) === 'invalidate' ? 'invalidated' : 'complete';
      return { events, position: last ? tokenOf(last) : before, ending };
    }
    const { position, isLast } = batch;
    if (this.#isReached(position)) return { events, position, ending: 'complete' };
    return { events, position, ending: isLast ? 'invalidated' : undefined };
  }

  #withoutEarly(events: Buffer[]): Buffer[] {
    const { seconds, wallMs } = this.#since ?? {};
    if (seconds === undefined || wallMs === undefined) return events;
    const isEarly = (event: Buffer): boolean =>
      tokenOf(event).startsWith(tokenPrefix(seconds)) && (wallMsOf(event) ?? wallMs) < wallMs;
    const first = events.findIndex((event) => !isEarly(event));
    if (first < 0) return [];
    this.#since = undefined;
    return events.slice(first);
  }

  /** While a position is still inside the end's second or transaction, more of it may follow. */
  #isReached(position: Token): boolean {
    if (!this.#end || copiedAt(position) !== undefined) return false;
    const { prefix } = this.#end;
    return plainPartOf(position) === prefix || position.slice(0, prefix.length) > prefix;
  }

  #isBeyond(event: Buffer): boolean {
    const { prefix, wallMs } = this.#end as End;
    const token = tokenOf(event);
    if (copiedAt(token) !== undefined || operationOf(event) === 'endOfSnapshot') return false;
    return token.startsWith(prefix) ? wallMs !== undefined && (wallMsOf(event) ?? wallMs) > wallMs : token > prefix;
  }
}
