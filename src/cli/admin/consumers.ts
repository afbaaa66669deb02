import type { Timestamp } from 'mongodb';
import { timestampJson } from '../ejson/timestamp.js';
import type { Moment } from '../events/moment.js';
import type { Token } from '../events/token.js';
import { elapsedCell } from '../output/cells.js';
import type { Columns } from '../output/result.js';
import type { Admin } from './admin.js';
import { describeWatched } from './streams.js';

export interface ConsumerInfo {
  name: string;
  /** A namespace, a database, or empty for the cluster. It is null until a stream has opened under this name. */
  scope: string | null;
  partition: string | null;
  /** One that is `lost` has fallen out of history, and one that is `unconfirmed` dates from before a restore. */
  state: 'following' | 'copying' | 'disconnected' | 'unconfirmed' | 'lost';
  position: Timestamp;
  token: Token;
  /** How its first stream was asked to start, unless the first release made it. */
  began: string | null;
  movedAt: Date;
  /** When `consumer seek` last moved it. */
  soughtAt: Timestamp | null;
  lagMs: number;
  headroomMs: number;
}

export const listConsumers = async (admin: Admin): Promise<ConsumerInfo[]> =>
  (await admin.run<{ consumers: ConsumerInfo[] }>({ teselaConsumers: 1 })).consumers;

export const findConsumer = async (admin: Admin, name: string): Promise<ConsumerInfo | undefined> =>
  (await admin.run<{ consumers: ConsumerInfo[] }>({ teselaConsumers: 1, name })).consumers[0];

export type SeekTarget = 'now' | 'stored' | { readonly token: Token } | Moment;

/** Resolves with the consumer as it then is. */
export async function seekConsumer(admin: Admin, name: string, target: SeekTarget): Promise<ConsumerInfo> {
  const { Timestamp } = await import('mongodb');
  const to =
    typeof target === 'string'
      ? target
      : 'token' in target
        ? { _data: target.token }
        : new Timestamp({ t: target.seconds, i: target.increment ?? 0 });
  await admin.run({ teselaSeekConsumer: name, to });
  return (await findConsumer(admin, name)) as ConsumerInfo;
}

export const describeFollowed = ({ scope, partition }: ConsumerInfo): string =>
  scope === null ? '(nothing yet)' : describeWatched(scope, partition);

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
  soughtAt: consumer.soughtAt && timestampJson(consumer.soughtAt),
});
