import type { NodeId } from '../cluster/peers.js';
import type { ClusterTime } from '../cluster-time.js';

/** Who opened a stream, as its connection tells. */
export interface StreamClient {
  readonly address: string | undefined;
  readonly appName: string | undefined;
}

/** An open stream, for an operator. */
export interface StreamReport {
  readonly id: string;
  readonly node: NodeId;
  /** A namespace, a database's name, or empty for the cluster. */
  readonly scope: string;
  readonly client: StreamClient;
  readonly openedMs: number;
  /** `waiting` has caught up, and `idle` has no request from its client in progress. */
  readonly state: 'waiting' | 'reading' | 'copying' | 'idle';
  readonly eventCount: number;
  /** The time up to which its client has been sent everything. */
  readonly position: ClusterTime;
  /** How old that position is. */
  readonly lagMs: number;
  /** How long it could stand still before its position falls out of history. */
  readonly headroomMs: number;
}
