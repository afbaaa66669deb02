import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { EJSON } from 'bson';
import { MongoClient } from 'mongodb';
import { EventCounter } from '../harness/event-counter.js';
import { median, percentile, perSecond, type Stopwatch } from '../harness/meter.js';
import { BUILD, LOOPBACK, launch, type Program, scratchDirectory } from '../harness/programs.js';
import type { Scope } from '../harness/scope.js';
import { startPostgres } from '../servers/postgres.js';
import { keyBytes, keyValue } from '../stores/keys.js';
import type { MongoTable } from '../stores/mongo-store.js';
import { PostgresStore, type PostgresTable } from '../stores/postgres-store.js';
import type { Table } from '../stores/store.js';
import { writeToEventMs } from './latency.js';
import { fill } from './load.js';
import { startOwnNode } from './own-node.js';
import { mongoStoreOf, type Row, requireSingleNode, type Setting, storeOf } from './row.js';

const BACKLOG_EVENTS = 200_000;
const COMMIT_EVENTS = 100;
const POLL_MS = 10;
const PATIENCE_MS = 180_000;

/** Inserts that follow a bookmark. The one with the id `count - 1` is the last to commit. */
interface Backlog {
  table: Table;
  after: string;
  count: number;
}

/** What a destination holds. */
interface Arrivals {
  count(): Promise<number>;
  /** Cheap to ask however much has arrived. */
  hasLast(): Promise<boolean>;
}

const backlogOf = (setting: Setting): Promise<Backlog> =>
  setting.targetScope.share('backlog', async () => {
    const { targetScope: scope, scaled } = setting;
    const table = await storeOf(setting).createTable(scope);
    const [after, count] = [await table.bookmark(scope), scaled(BACKLOG_EVENTS / COMMIT_EVENTS) * COMMIT_EVENTS];
    await fill(scope, table, count, COMMIT_EVENTS);
    await (await table.connect(scope)).insert(count);
    return { table, after, count: count + 1 };
  });

/** The clock starts once the first events are there, which are not counted, so no program's start-up is timed. */
async function rateOf(time: Stopwatch, total: number, { count, hasLast }: Arrivals): Promise<number> {
  let early = 0;
  for (; early === 0; early = await count()) await sleep(POLL_MS);
  const elapsedMs = await time(async () => {
    while (!(await hasLast())) await sleep(POLL_MS);
  });
  if ((await count()) !== total) throw new Error(`${await count()} events arrived, of ${total}`);
  return perSecond(total - early, elapsedMs);
}

const countedBy = (events: EventCounter, total: number): Arrivals => ({
  count: async () => events.count,
  hasLast: async () => events.count >= total,
});

function launchWatch(setting: Setting, scope: Scope, table: Table, flags: string[]): Program {
  const { db, collection } = (table as MongoTable).namespace;
  const args = [BUILD.executable, 'watch', `${db}.${collection}`, '--uri', mongoStoreOf(setting).uri, ...flags];
  const env = { ...process.env, TESELA_DATA_DIR: scratchDirectory(scope) };
  return launch(scope, process.execPath, args, { env, killSignal: 'SIGKILL' });
}

/** Delivers the backlog, or gives the program that does. */
type Delivery = (setting: Setting, scope: Scope, backlog: Backlog) => Promise<[Arrivals, Program?]>;

function backlogRow(name: string, label: string, start: Delivery): Row {
  return {
    name,
    figures: [{ label, unit: 'events/s' }],
    patienceMs: PATIENCE_MS,
    async measure(setting) {
      if (!(storeOf(setting) instanceof PostgresStore && start === toPostgres)) requireSingleNode(setting);
      const backlog = await backlogOf(setting);
      const rates = await setting.meter.repeat((time) =>
        setting.scope.within(async (scope) => {
          const [arrivals, program] = await start(setting, scope, backlog);
          const rate = rateOf(time, backlog.count, arrivals);
          return program?.during(rate) ?? rate;
        }),
      );
      return [median(rates)];
    },
  };
}

/** An HTTP server that reads each body whole, and counts its events without decoding them. */
async function startReceiver(scope: Scope): Promise<{ url: string; events: EventCounter }> {
  const events = new EventCounter();
  const server = createServer(async (request, response) => {
    const body = await buffer(request).catch(() => Buffer.alloc(0));
    let count = 0;
    for (let at = body.indexOf('"eventId"'); at >= 0; at = body.indexOf('"eventId"', at + 1)) count++;
    response.end();
    events.add(count);
  });
  await once(server.listen(0, LOOPBACK), 'listening');
  scope.defer(() => server.close().closeAllConnections());
  return { url: `http://${LOOPBACK}:${(server.address() as AddressInfo).port}`, events };
}

const toWebhook =
  (isSigned: boolean): Delivery =>
  async (setting, scope, { table, after, count }) => {
    const { url, events } = await startReceiver(scope);
    const secret = join(scratchDirectory(scope), 'secret');
    writeFileSync(secret, `whsec_${randomBytes(32).toString('base64')}`);
    const flags = ['--resume-after', after, '--to', url, ...(isSigned ? ['--secret-file', secret] : [])];
    return [countedBy(events, count), launchWatch(setting, scope, table, flags)];
  };

const toCommand: Delivery = async (setting, scope, { table, after, count }) => {
  const events = new EventCounter();
  const watch = launchWatch(setting, scope, table, ['--resume-after', after, '--exec', 'wc -l']);
  watch.stdout.on('data', (text: Buffer) => {
    for (const line of text.toString().split('\n')) events.add(Number(line));
  });
  return [countedBy(events, count), watch];
};

const toTesela: Delivery = async (setting, scope, { table, after, count }) => {
  const { node } = await startOwnNode({ ...setting, scope });
  const client = new MongoClient(node.uri);
  scope.defer(() => client.close());
  const { db, collection } = (table as MongoTable).namespace;
  const copy = client.db(db).collection<{ _id: never }>(collection);
  const _id = keyValue(table.shape.key, count - 1) as never;
  const arrivals = { count: () => copy.countDocuments(), hasLast: async () => (await copy.findOne({ _id })) !== null };
  return [arrivals, launchWatch(setting, scope, table, ['--resume-after', after, '--to', node.uri])];
};

/** A new server, as the benchmark sets up any PostgreSQL. */
async function startDestination(scope: Scope): Promise<{ store: PostgresStore; url: string }> {
  const store = (await startPostgres(scope)).store as PostgresStore;
  const { user, password, host, port, database } = store.endpoint;
  return { store, url: `postgres://${user}:${password}@${host}:${port}/${database}` };
}

function rowsIn({ admin }: PostgresStore, table: string, lastId: unknown): Arrivals {
  const isThere = async () => (await admin.query('SELECT WHERE to_regclass($1) IS NOT NULL', [table])).rowCount === 1;
  return {
    count: async () =>
      (await isThere()) ? Number((await admin.query(`SELECT count(*) FROM ${table}`)).rows[0].count) : 0,
    hasLast: async () => (await admin.query(`SELECT FROM ${table} WHERE id = $1`, [lastId])).rowCount === 1,
  };
}

/** From Tesela by `watch`, and from another PostgreSQL by a subscription. */
const toPostgres: Delivery = async (setting, scope, { table, after, count }) => {
  const { store, url } = await startDestination(scope);
  if (storeOf(setting) instanceof PostgresStore) {
    const name = await (table as PostgresTable).subscribe(scope, store, after);
    return [rowsIn(store, name, keyBytes(table.shape.key, count - 1))];
  }
  const { db, collection } = (table as MongoTable).namespace;
  const arrivals = rowsIn(store, `${db}.${collection}`, EJSON.stringify(keyValue(table.shape.key, count - 1)));
  return [arrivals, launchWatch(setting, scope, table, ['--resume-after', after, '--to', url])];
};

/** A destination whose arrivals are counted as they happen. */
type Listener = (scope: Scope, table: MongoTable) => Promise<{ url: string; events: EventCounter }>;

/** A trigger notifies the benchmark, which PostgreSQL does only once the row has committed. */
const listenToPostgres: Listener = async (scope, { namespace: { db, collection } }) => {
  const { store, url } = await startDestination(scope);
  const events = new EventCounter();
  const client = await store.admin.connect();
  scope.defer(() => client.release(true));
  client.on('notification', () => events.add(1));
  await client.query(`
    CREATE SCHEMA ${db};
    CREATE TABLE ${db}.${collection} (id text PRIMARY KEY, doc jsonb);
    CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_notify(''rows'', NEW.id); RETURN NULL; END';
    CREATE TRIGGER announce AFTER INSERT ON ${db}.${collection} FOR EACH ROW EXECUTE FUNCTION announce();
    LISTEN rows`);
  return { url, events };
};

function loneChangeRow(name: string, destination: string, listen: Listener): Row {
  return {
    name,
    figures: [
      { key: 'median', label: `Write to its arrival in ${destination}, median`, unit: 'ms' },
      { key: 'p99', label: `Write to its arrival in ${destination}, p99`, unit: 'ms' },
    ],
    patienceMs: PATIENCE_MS,
    async measure(setting) {
      requireSingleNode(setting);
      const { scope, meter } = setting;
      const table = await mongoStoreOf(setting).createTable(scope);
      const { url, events } = await listen(scope, table);
      const watch = launchWatch(setting, scope, table, ['--resume-after', await table.bookmark(scope), '--to', url]);
      const { insert } = await table.connect(scope);
      // The first write waits for the program to start.
      await watch.during(Promise.all([insert(0), events.reach(1)]));
      const samples = await watch.during(writeToEventMs(meter, insert, events));
      return [median(samples), percentile(samples, 99)];
    },
  };
}

export const DELIVERY_ROWS: readonly Row[] = [
  backlogRow('to-webhook', 'Backlog to a webhook', toWebhook(false)),
  backlogRow('to-signed-webhook', 'Backlog to a signed webhook', toWebhook(true)),
  backlogRow('to-command', 'Backlog to a command', toCommand),
  backlogRow('to-postgres', 'Backlog to a PostgreSQL table', toPostgres),
  backlogRow('to-tesela', 'Backlog to another Tesela', toTesela),
  loneChangeRow('lone-to-webhook', 'a webhook', startReceiver),
  loneChangeRow('lone-to-postgres', 'PostgreSQL', listenToPostgres),
];
