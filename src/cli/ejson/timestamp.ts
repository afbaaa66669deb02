import { Timestamp } from '../../engine/base/bson/value.js';
import { type ClusterTime, fromTimestamp, toTimestamp } from '../../engine/base/time/cluster-time.js';

/** A cluster time as the driver gives it: seconds, and an increment within the second. */
interface TimestampParts {
  readonly t: number;
  readonly i: number;
}

export interface TimestampJson {
  readonly $timestamp: TimestampParts;
}

export const timestampJson = ({ t, i }: TimestampParts): TimestampJson => ({ $timestamp: { t, i } });

export function clusterTimeJson(time: ClusterTime): TimestampJson {
  const { seconds: t, increment: i } = toTimestamp(time);
  return timestampJson({ t, i });
}

export const clusterTimeOf = ({ t, i }: TimestampParts): ClusterTime => fromTimestamp(new Timestamp(t, i));
