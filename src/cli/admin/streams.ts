import type { Timestamp } from 'mongodb';
import { timestampJson } from '../ejson/timestamp.js';
import { elapsedCell } from '../output/cells.js';
import type { Columns } from '../output/result.js';
import type { Admin } from './admin.js';

export interface StreamInfo {
  id: string;
  node: string;
  /** A namespace, a database's name, or empty for the cluster. */
  scope: string;
  consumer: string | null;
  /** Such as `0/4`. */
  partition: string | null;
  /** The address of the connection that opened it. */
  client: string | null;
  appName: string | null;
  openedAt: Date;
  /** `waiting` has caught up, `idle` has no request in progress, and `standby` waits for an exclusive consumer. */
  state: 'waiting' | 'reading' | 'copying' | 'idle' | 'standby';
  /** How many it has been sent. */
  events: number;
  position: Timestamp;
  /** How old its position is. */
  lagMs: number;
  /** How long it could stand still before its position falls out of history. */
  headroomMs: number;
}

export interface StreamList {
  /** Furthest behind first. Of very many, `total` counts those left out too. */
  streams: StreamInfo[];
  total: number;
  /** The nodes that did not answer. */
  unreachable: string[];
}

export const listStreams = (admin: Admin): Promise<StreamList> => admin.run({ teselaStreams: 1 });

export const describeWatched = (scope: string, partition?: string | null): string =>
  `${scope || '(cluster)'}${partition ? ` ${partition}` : ''}`;

export const STREAM_COLUMNS: Columns<StreamInfo> = {
  id: (stream) => stream.id,
  watches: (stream) => describeWatched(stream.scope, stream.partition),
  client: (stream) => stream.consumer ?? stream.appName ?? stream.client ?? '',
  state: (stream) => stream.state,
  events: (stream) => stream.events,
  lag: (stream) => elapsedCell(stream.lagMs),
  headroom: (stream) => elapsedCell(stream.headroomMs),
};

/** For `--json`. */
export const toStreamResult = (stream: StreamInfo) => ({ ...stream, position: timestampJson(stream.position) });
