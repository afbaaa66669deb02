import { countWhile } from '../../../engine/base/structures/sorted.js';
import { type ChangeEvent, type Evidence, type Reading, tokenOf } from './evidence.js';
import { type Violation, violation } from './violation.js';

/** Every event that any stream delivered, in the order of their tokens. */
export const mergeStreams = ({ events }: Evidence): ChangeEvent[] =>
  events.toSorted((a, b) => Number(tokenOf(a) > tokenOf(b)) - Number(tokenOf(a) < tokenOf(b)));

export const compareTimes = ({ clusterTime: a }: ChangeEvent, { clusterTime: b }: ChangeEvent): number =>
  a.t - b.t || a.i - b.i;

/** There is one order, and each stream delivers exactly the part of it between its first token and its last. */
export function* checkStreams(readings: readonly Reading[], merged: readonly ChangeEvent[]): Generator<Violation> {
  for (const [previous, event] of pairs(merged)) {
    if (tokenOf(previous) === tokenOf(event)) {
      yield violation('agreement', 'Two different events have the same token.', previous, event);
    } else if (compareTimes(previous, event) > 0) {
      yield violation('order', 'A later token has an earlier cluster time.', previous, event);
    }
  }
  for (const reading of readings) yield* checkReading(reading, merged);
}

function* checkReading(reading: Reading, merged: readonly ChangeEvent[]): Generator<Violation> {
  const { after, through, collection, events, late } = reading;
  const stream = `A stream on ${reading.node}, resumed after ${after},`;
  const isWatched = (event: ChangeEvent) => !collection || event.ns.coll === collection;
  const delivered = new Set<string>();
  for (const [place, event] of events.entries()) {
    const token = tokenOf(event);
    if (delivered.has(token)) yield violation('repeat', `${stream} delivered an event twice.`, event);
    else if (token <= after) yield violation('repeat', `${stream} delivered an event that is not after it.`, event);
    else if (!isWatched(event)) yield violation('phantom', `${stream} delivered another collection's event.`, event);
    else if (late.has(place)) yield violation('order', `${stream} delivered an event after a later token.`, event);
    delivered.add(token);
  }
  for (const event of merged.slice(countThrough(merged, after), countThrough(merged, through))) {
    if (isWatched(event) && !delivered.has(tokenOf(event))) {
      yield violation('loss', `${stream} passed over an event that another stream delivered.`, event);
    }
  }
}

/** How many of the sorted events are at or before the token. */
export const countThrough = (merged: readonly ChangeEvent[], token: string): number =>
  countWhile(merged, (event) => tokenOf(event) <= token);

export function* pairs<T>(items: readonly T[]): Generator<[T, T]> {
  for (let index = 1; index < items.length; index++) yield [items[index - 1] as T, items[index] as T];
}
