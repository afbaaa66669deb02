import type { Document } from 'bson';
import { EventCounter } from '../harness/event-counter.js';
import { perSecond } from '../harness/meter.js';
import type { Scope } from '../harness/scope.js';
import { MongoStore, type MongoTable } from '../stores/mongo-store.js';
import { NoEquivalent, type Stream } from '../stores/store.js';
import { historyOf, replayMs } from './replay.js';
import { type Row, storeOf } from './row.js';

const PARTITIONS = 16;

/** Streams that each have a bare connection, and count their events together. */
async function prepare(scope: Scope, table: MongoTable, pipelines: Document[][]): Promise<Stream> {
  const events = new EventCounter();
  const readers = await Promise.all(
    pipelines.map(async (pipeline) => {
      const { cursor } = await table.prepareCursor(scope);
      return async () => {
        await cursor.open(pipeline, 0);
        for (;;) events.add((await cursor.next()).count);
      };
    }),
  );
  const start = async () => void Promise.all(readers.map((read) => read())).catch((error) => events.fail(error));
  return { events, start };
}

function featureRow(name: string, label: string, pipelinesFrom: (resumeAfter: Document) => Document[][]): Row {
  return {
    name,
    figures: [{ label, unit: 'events/s' }],
    async measure(setting) {
      const store = storeOf(setting);
      if (!(store instanceof MongoStore && (await store.describe()).startsWith('Tesela'))) {
        throw new NoEquivalent('only Tesela has the $tesela stage');
      }
      const { table, replay } = (await historyOf(setting)).busy;
      const pipelines = pipelinesFrom({ _data: replay.after });
      const open = (scope: Scope) => prepare(scope, table as MongoTable, pipelines);
      return [perSecond(replay.count, await replayMs(setting, replay.count, open))];
    },
  };
}

export const STREAM_FEATURE_ROWS: readonly Row[] = [
  featureRow('snapshot', 'Snapshot', () => [[{ $changeStream: {} }, { $tesela: { snapshot: true } }]]),
  featureRow('replay-consumer', 'Replay as a consumer', (resumeAfter) => [
    [{ $changeStream: { resumeAfter } }, { $tesela: { consumer: `bench-${resumeAfter._data}` } }],
  ]),
  featureRow('replay-partitioned', `Replay in ${PARTITIONS} partitions`, (resumeAfter) =>
    Array.from({ length: PARTITIONS }, (_, index) => [
      { $changeStream: { resumeAfter } },
      { $tesela: { partition: { index, of: PARTITIONS } } },
    ]),
  ),
];
