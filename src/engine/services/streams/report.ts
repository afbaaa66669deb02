import type { Partition } from '../../base/keys/partition.js';
import type { NodeId } from '../../base/peers.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { ClusterState } from '../../storage/state/cluster-state.js';

/** Who opened a stream, as its connection tells. */
export interface StreamClient {
  readonly address: string | undefined;
  readonly appName: string | undefined;
}

export interface Lag {
  /** How old a position is. */
  readonly lagMs: number;
  /** How long it could stand still before it falls out of history. */
  readonly headroomMs: number;
}

/** An open stream, for an operator. */
export interface StreamReport extends Lag {
  readonly id: string;
  readonly node: NodeId;
  /** A namespace, a database's name, or empty for the cluster. */
  readonly scope: string;
  readonly consumer: string | undefined;
  readonly partition: Partition | undefined;
  readonly client: StreamClient;
  readonly openedMs: number;
  /** `waiting` has caught up, `idle` has no request in progress, and `standby` waits for an exclusive consumer. */
  readonly state: 'waiting' | 'reading' | 'copying' | 'idle' | 'standby';
  readonly eventCount: number;
  /** The time up to which its client has been sent everything. */
  readonly position: ClusterTime;
}

/** @param consumer One that is at or behind the position, and so holds history for it. */
export function lagOf({ head, timeline, consumers }: ClusterState, position: ClusterTime, consumer?: string): Lag {
  const { historyRetentionSeconds, consumerRetentionSeconds } = head.settings;
  const lagMs = timeline.ageMsOf(position);
  const held = consumer === undefined ? undefined : consumers.get(consumer)?.floorMax;
  const leftMs = (time: ClusterTime | undefined, retentionSeconds: number) =>
    time === undefined || time < head.historyFloor ? 0 : retentionSeconds * 1000 - timeline.ageMsOf(time);
  const headroomMs = Math.max(0, leftMs(position, historyRetentionSeconds), leftMs(held, consumerRetentionSeconds));
  return { lagMs, headroomMs };
}
