import { Timestamp } from '../../engine/base/bson/value.js';
import { type ClusterTime, fromTimestamp, toTimestamp } from '../../engine/base/time/cluster-time.js';
import { type TimestampJson, type TimestampParts, timestampJson } from '../ejson/timestamp.js';

export function clusterTimeJson(time: ClusterTime): TimestampJson {
  const { seconds: t, increment: i } = toTimestamp(time);
  return timestampJson({ t, i });
}

export const clusterTimeOf = ({ t, i }: TimestampParts): ClusterTime => fromTimestamp(new Timestamp(t, i));
