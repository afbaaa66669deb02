import type { Timestamp } from 'mongodb';
import type { Columns } from '../output/result.js';
import type { Admin } from './admin.js';
import { describeScope, elapsedCell, timestampJson } from './streams.js';

export interface ConsumerInfo {
  name: string;
  /** As a stream's, and null until one has opened under the name. */
  scope: string | null;
  partition: string | null;
  /** One that is `lost` has fallen out of history. */
  state: 'following' | 'copying' | 'lost';
  position: Timestamp;
  movedAt: Date;
  lagMs: number;
  headroomMs: number;
}

export const listConsumers = async (admin: Admin): Promise<ConsumerInfo[]> =>
  (await admin.run<{ consumers: ConsumerInfo[] }>({ teselaConsumers: 1 })).consumers;

export const describeFollowed = ({ scope, partition }: ConsumerInfo): string =>
  scope === null ? '(nothing yet)' : describeScope(scope, partition);

export const CONSUMER_COLUMNS: Columns<ConsumerInfo> = {
  name: (consumer) => consumer.name,
  follows: describeFollowed,
  state: (consumer) => consumer.state,
  lag: (consumer) => elapsedCell(consumer.lagMs),
  headroom: (consumer) => elapsedCell(consumer.headroomMs),
};

/** For `--json`. */
export const toConsumerResult = (consumer: ConsumerInfo) => ({
  ...consumer,
  position: timestampJson(consumer.position),
});
