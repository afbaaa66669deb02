import { type DateTime, dateAt, Timestamp } from '../bson/value.js';

/**
 * The time of a commit: its wall second and a counter, in one safe integer. Times rise with the journal, so
 * one also names a position in it, a snapshot, and the version of whatever was written then.
 */
export type ClusterTime = number;

/** A second that holds more commits than this borrows from the next. */
const INCREMENTS_PER_SECOND = 2 ** 21;

export const nextTime = (previous: ClusterTime, wallMs: number): ClusterTime =>
  Math.max(previous + 1, Math.floor(wallMs / 1000) * INCREMENTS_PER_SECOND + 1);

/** No commit of that second is earlier. */
export const startOfSecond = (seconds: number): ClusterTime => seconds * INCREMENTS_PER_SECOND;

export const toTimestamp = (time: ClusterTime): Timestamp =>
  new Timestamp(Math.floor(time / INCREMENTS_PER_SECOND), time % INCREMENTS_PER_SECOND);

export const fromTimestamp = ({ seconds, increment }: Timestamp): ClusterTime =>
  seconds * INCREMENTS_PER_SECOND + Math.min(increment, INCREMENTS_PER_SECOND - 1);

/** To the second. */
export const dateOf = (time: ClusterTime): DateTime => dateAt(toTimestamp(time).seconds * 1000);

/** For messages: the timestamp to pass back, and the date that it means. */
export function describeTime(time: ClusterTime): string {
  const { seconds, increment } = toTimestamp(time);
  return `Timestamp(${seconds}, ${increment}) (${new Date(seconds * 1000).toISOString()})`;
}
