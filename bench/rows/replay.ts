import { join } from 'node:path';
import { MongoClient } from 'mongodb';
import { EventCounter } from '../harness/event-counter.js';
import { median, perSecond } from '../harness/meter.js';
import { launch, MiB } from '../harness/programs.js';
import type { Scope } from '../harness/scope.js';
import type { MongoTable } from '../stores/mongo-store.js';
import { RARE_STATUS_PERIOD } from '../stores/orders.js';
import { type Shape, USUAL_SHAPE } from '../stores/shapes.js';
import type { Replay, Stream, Table, Tail } from '../stores/store.js';
import { fill } from './load.js';
import { mongoStoreOf, type Row, type Setting, storeOf } from './row.js';

const HISTORY_EVENTS = 200_000;
/** Larger documents make a history of fewer events. */
const HISTORY_BYTES_MAX = 128 * MiB;
const HISTORY_COMMIT_EVENTS = 100;
/** About 38 MiB of documents, which push the history out of the 32 MiB of events that Tesela keeps in memory. */
const LATER_EVENTS = 80_000;

export interface Past {
  table: Table;
  replay: Replay;
}

/** Both bookmarks, then the busy table's events, then the quiet table's one event, then later events elsewhere. */
interface History {
  busy: Past;
  quiet: Past;
}

export const historyOf = (setting: Setting, shape = USUAL_SHAPE): Promise<History> =>
  setting.targetScope.share(`history of ${shape.name}`, () => writeHistory(setting, shape));

async function writeHistory(setting: Setting, shape: Shape): Promise<History> {
  const { targetScope: scope, scaled } = setting;
  const store = storeOf(setting);
  const busy = await store.createTable(scope, { shape });
  const quiet = await store.createTable(scope);
  const later = await store.createTable(scope);
  const events = Math.min(HISTORY_EVENTS, HISTORY_BYTES_MAX / shape.documentBytes);
  // Whole periods, so that the last event passes the filter and a filtered replay must look at them all.
  const count = scaled(events / RARE_STATUS_PERIOD) * RARE_STATUS_PERIOD;
  const history = {
    busy: { table: busy, replay: { after: await busy.bookmark(scope), count } },
    quiet: { table: quiet, replay: { after: await quiet.bookmark(scope), count: 1 } },
  };
  await fill(scope, busy, count, HISTORY_COMMIT_EVENTS);
  await fill(scope, quiet, 1);
  await fill(scope, later, scaled(LATER_EVENTS));
  return history;
}

export const readToEnd = (stream: Stream, count: number) => Promise.all([stream.events.reach(count), stream.start()]);

/** The median time from asking for a stream, on a connection that is already open, to its last event. */
export async function replayMs({ scope, meter }: Setting, count: number, prepare: (scope: Scope) => Promise<Stream>) {
  const samples = await meter.sample((time) =>
    scope.within(async (brief) => {
      const stream = await prepare(brief);
      return time(() => readToEnd(stream, count));
    }),
  );
  return median(samples);
}

/** The rate counts the events looked at, of which one in `period` is delivered. */
export function replayRow(
  name: string,
  label: string,
  prepare: (scope: Scope, past: Past) => Promise<Stream>,
  { shape = USUAL_SHAPE, period = 1 } = {},
): Row {
  return {
    name,
    figures: [{ label, unit: 'events/s' }],
    async measure(setting) {
      const { table, replay } = (await historyOf(setting, shape)).busy;
      const delivered = { ...replay, count: replay.count / period };
      const elapsedMs = await replayMs(setting, delivered.count, (scope) =>
        prepare(scope, { table, replay: delivered }),
      );
      return [perSecond(replay.count, elapsedMs)];
    },
  };
}

export const bareStream =
  (kind: 'plain' | 'filtered' | 'projected') =>
  (scope: Scope, { table, replay }: Past) =>
    table.prepareStream(scope, { view: { kind }, replay });

export const replay = replayRow('replay', 'Replay', bareStream('plain'));

export const replayFiltered = replayRow(
  'replay-filtered',
  `Replay, filtered to 1 in ${RARE_STATUS_PERIOD}`,
  bareStream('filtered'),
  { period: RARE_STATUS_PERIOD },
);

export const replayProjected = replayRow('replay-projected', 'Replay, projected', bareStream('projected'));

const SCRIPT = join(import.meta.dirname, '../harness/print-events.js');

export const scriptReplay: Row = {
  name: 'script-replay',
  figures: [{ label: 'Replay into a pipe by a driver script', unit: 'events/s' }],
  async measure(setting) {
    const store = mongoStoreOf(setting);
    const { table, replay } = (await historyOf(setting)).busy;
    const { db, collection } = (table as MongoTable).namespace;
    const args = [SCRIPT, store.uri, db, collection, replay.after];
    const script = { command: process.execPath, args, env: {}, eventPrefix: '{' };
    const elapsedMs = await replayMs(setting, replay.count, async (scope) => streamOfLines(scope, script));
    return [perSecond(replay.count, elapsedMs)];
  },
};

export const quietResume: Row = {
  name: 'quiet-resume',
  figures: [{ label: 'Resume a quiet collection', unit: 'ms' }],
  async measure(setting) {
    const { table, replay } = (await historyOf(setting)).quiet;
    const options = { view: { kind: 'plain' }, replay, urgent: true } as const;
    return [await replayMs(setting, 1, (scope) => table.prepareStream(scope, options))];
  },
};

/** As Debezium asks for one collection: from the whole database, by a pattern on a namespace that it computes. */
export const debeziumResume: Row = {
  name: 'debezium-resume',
  figures: [{ label: "Resume a quiet collection through Debezium's pipeline", unit: 'ms' }],
  async measure(setting) {
    const client = new MongoClient(mongoStoreOf(setting).uri);
    setting.scope.defer(() => client.close());
    const { table, replay } = (await historyOf(setting)).quiet;
    const { db, collection } = (table as MongoTable).namespace;
    const pipeline = [
      { $replaceRoot: { newRoot: { namespace: { $concat: ['$ns.db', '.', '$ns.coll'] }, event: '$$ROOT' } } },
      { $match: { namespace: new RegExp(`${db}.${collection}$`, 'i'), 'event.operationType': { $in: ['insert'] } } },
      { $replaceRoot: { newRoot: '$event' } },
    ];
    const samples = await setting.meter.sample(async (time) => {
      const stream = client.db(db).watch(pipeline, { resumeAfter: { _data: replay.after } });
      return time(() => stream.next()).finally(() => stream.close());
    });
    return [median(samples)];
  },
};

/** Starting the program is part of the time, as it is for whoever types the command. */
export function streamOfLines(scope: Scope, { command, args, env, eventPrefix }: Tail): Stream {
  const events = new EventCounter();
  const start = async () => {
    const program = launch(scope, command, args, { env: { ...process.env, ...env }, killSignal: 'SIGKILL' });
    let unfinished = '';
    program.stdout.setEncoding('latin1').on('data', (text: string) => {
      const lines = (unfinished + text).split('\n');
      unfinished = lines.pop() ?? '';
      events.add(lines.filter((line) => line.startsWith(eventPrefix)).length);
    });
    void program.ended.then((error) => events.fail(error));
  };
  return { events, start };
}
