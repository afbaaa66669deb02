import type { Span } from '../../base/bson/key.js';
import { countWhile } from '../../base/structures/sorted.js';
import type { PlannedScan, PlannedSpan } from './reader.js';

/** The spans of a plan that are still to be read. It hands out many at a time, since each scan may be a call to a peer. */
export class SpanQueue {
  #from: string;
  #to: string;

  /** @param spans Ascending and disjoint. */
  constructor(
    private readonly spans: readonly PlannedSpan[],
    private readonly reverse: boolean,
  ) {
    this.#from = spans[0]?.from ?? '';
    this.#to = spans.at(-1)?.to ?? '';
  }

  /** A scan of as many spans as it could have rows. Undefined when all have been read. */
  next(rowsMax: number): PlannedScan | undefined {
    const { spans, reverse } = this;
    const [from, to] = [this.#from, this.#to];
    if (from >= to) return undefined;
    const start = countWhile(spans, (span) => span.to <= from);
    const end = countWhile(spans, (span) => span.from < to);
    const count = Math.min(rowsMax, end - start);
    const some = reverse ? spans.slice(end - count, end) : spans.slice(start, start + count);
    const [first, last] = [some[0], some.at(-1)];
    if (!first || !last) return undefined;
    const span = { from: first.from, to: last.to };
    if (span.from < from) span.from = from;
    if (span.to > to) span.to = to;
    return { span, reverse, rowsMax, within: count > 1 ? some : undefined };
  }

  /** @param rest What the scan left unread. */
  advance({ span }: PlannedScan, rest: Span | undefined): void {
    if (this.reverse) this.#to = rest?.to ?? span.from;
    else this.#from = rest?.from ?? span.to;
  }
}
