import type { Portion } from '../delivery/batcher.js';
import type { Source } from '../delivery/delivery.js';
import { areOfOneTransaction, isOfTransaction, tokenOf } from '../events/event.js';
import { commitOf, type Token } from '../events/token.js';
import { isMidCommit } from '../events/token-parts.js';
import type { Bounds } from './bounds.js';
import type { CursorBatch } from './cursor.js';
import type { ResumingStream } from './stream.js';

/** The part of a stream that lies within a watch's bounds. */
export class BoundedSource implements Source {
  readonly start: Token;
  /** Whether it has ended because what it watched was dropped or renamed. */
  isInvalidated = false;
  #lastEvent: Buffer | undefined;
  #isPastBounds = false;

  /**
   * @param finishesTransactions Whether a transaction that the bounds would cut is given whole.
   * @param explain Turns the stream's errors into the watch's.
   */
  constructor(
    private readonly stream: ResumingStream,
    private readonly bounds: Bounds,
    private readonly finishesTransactions: boolean,
    private readonly explain: (error: Error) => Error,
  ) {
    this.start = stream.position;
  }

  async next(): Promise<Portion> {
    const before = this.stream.position;
    const eventsMax = this.#isPastBounds ? Number.POSITIVE_INFINITY : this.bounds.remaining;
    const batch = await this.stream.next(eventsMax).catch((error) => Promise.reject(this.explain(error)));
    if (this.#isPastBounds) return this.#finishTransaction([], batch);

    const { events, position, ending } = this.bounds.cut(batch, before);
    this.#lastEvent = events.at(-1) ?? this.#lastEvent;
    this.isInvalidated = ending === 'invalidated';
    const mayCut =
      ending === 'complete' && isMidCommit(position) && this.#lastEvent && isOfTransaction(this.#lastEvent);
    if (mayCut && this.finishesTransactions) return this.#finishTransaction(events, batch);
    return { events, position, isMidCommit: isMidCommit(position), isLast: ending !== undefined };
  }

  #finishTransaction(within: readonly Buffer[], batch: CursorBatch): Portion {
    const last = this.#lastEvent as Buffer;
    const rest = batch.events.filter((event) => areOfOneTransaction(last, event) && tokenOf(event) > tokenOf(last));
    this.#lastEvent = rest.at(-1) ?? last;
    this.#isPastBounds = true;
    const position = tokenOf(this.#lastEvent);
    const isOpen = !batch.isLast && isMidCommit(batch.position) && commitOf(batch.position) === commitOf(position);
    return { events: [...within, ...rest], position, isMidCommit: isOpen, isLast: !isOpen };
  }
}
