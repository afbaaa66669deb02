import { SERVER_CODE, serverCodeOf } from '../failure.js';
import { formatCount } from '../units.js';
import type { Admin, ClusterStatus, Replication } from './admin.js';
import { type ConsumerInfo, listConsumers } from './consumers.js';
import type { RangeInfo } from './ranges.js';
import { listStreams, type StreamInfo } from './streams.js';

/** What `status` shows once, and `top` again and again. A list is undefined if this user may not see it. */
export interface Overview {
  readonly status: ClusterStatus;
  readonly ranges: readonly RangeInfo[] | undefined;
  /** Furthest behind first. */
  readonly streams: readonly StreamInfo[] | undefined;
  /** Those that this user may see, furthest behind first. */
  readonly consumers: readonly ConsumerInfo[];
  /** Of all nodes if they could be listed, and otherwise of the one that answered. */
  readonly streamCount: number;
}

const ifAllowed = <Result>(reading: Promise<Result>): Promise<Result | undefined> =>
  reading.catch((error) => (serverCodeOf(error) === SERVER_CODE.Unauthorized ? undefined : Promise.reject(error)));

export async function readOverview(admin: Admin, options: { approximate?: true } = {}): Promise<Overview> {
  const { listRanges } = await import('./ranges.js');
  const status = await admin.status(options);
  const [ranges, list, consumers] = await Promise.all([
    ifAllowed(listRanges(admin)),
    ifAllowed(listStreams(admin)),
    listConsumers(admin),
  ]);
  consumers.sort((a, b) => b.lagMs - a.lagMs);
  return { status, ranges, streams: list?.streams, consumers, streamCount: list?.total ?? status.streams };
}

/** Such as `2 ranges and 1 segment of history`, and empty if there are none. */
export function describeItems({ replication: { ranges, segments } }: ClusterStatus, which: keyof Replication): string {
  const ofRanges = ranges[which] > 0 ? [formatCount(ranges[which], 'range')] : [];
  const ofHistory = segments[which] > 0 ? [`${formatCount(segments[which], 'segment')} of history`] : [];
  return [...ofRanges, ...ofHistory].join(' and ');
}

/** Why the cluster is degraded. It is healthy if there is no reason. */
export function problemsOf(status: ClusterStatus): string[] {
  const { nodes, node, writeRefusal } = status;
  const [unavailable, scarce] = [describeItems(status, 'unavailable'), describeItems(status, 'underReplicated')];
  return [
    ...nodes.filter(({ state }) => state === 'down').map(({ id, address }) => `${id} (${address}) is down.`),
    ...(unavailable ? [`Unavailable: ${unavailable}.`] : []),
    ...(scarce ? [`Under-replicated: ${scarce}.`] : []),
    ...(writeRefusal ? [`${node}: ${writeRefusal}`] : []),
  ];
}
