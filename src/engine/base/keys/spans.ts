import type { Key, Span } from '../bson/key.js';
import { countWhile } from '../structures/sorted.js';

// Sets of keys, as spans in order that do not overlap.

export function spanHolding<T extends Span>(spans: readonly T[], key: Key): T | undefined {
  const span = spans[countWhile(spans, ({ to }) => to <= key)];
  return span && span.from <= key ? span : undefined;
}

/** What is left of each span, with its other fields, without the keys of `removed`. */
export function subtract<T extends Span>(spans: readonly T[], removed: readonly Span[]): T[] {
  const left: T[] = [];
  for (const span of spans) {
    let { from } = span;
    for (let at = countWhile(removed, ({ to }) => to <= from); from < span.to; at++) {
      const cut = removed[at];
      const to = cut && cut.from < span.to ? cut.from : span.to;
      if (from < to) left.push({ ...span, from, to });
      from = cut && cut.from < span.to ? cut.to : span.to;
    }
  }
  return left;
}

export const intersect = <T extends Span>(spans: readonly T[], others: readonly Span[]): T[] =>
  subtract(spans, subtract(spans, others));

/** The same keys in the fewest spans. */
export function coalesce(spans: readonly Span[]): Span[] {
  const joined: { from: Key; to: Key }[] = [];
  for (const { from, to } of spans) {
    const last = joined.at(-1);
    if (last?.to === from) last.to = to;
    else joined.push({ from, to });
  }
  return joined;
}

/** The set with a span that it had no key of. */
export function including<T extends Span>(spans: readonly T[], span: T): T[] {
  const at = countWhile(spans, ({ from }) => from < span.from);
  return spans.toSpliced(at, 0, span);
}
