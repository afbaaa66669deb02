import { SERVER_CODE, serverCodeOf } from '../failure.js';
import type { Admin, ClusterStatus } from './admin.js';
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
