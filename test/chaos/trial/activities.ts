// What goes on beside the faults. Each function starts its activity, and resolves with the check that ends it.
// A `beat` is a document that holds the time of its last write, so a copy of it shows how far that copy has got.
import { expect, onTestFinished, vi } from 'vitest';
import { contentsOf, tablesOf } from '../../delivery/support.js';
import { expectSameContents } from '../../migrate/support.js';
import { Workload } from '../../migrate/workload.js';
import { ownNode, times } from '../../node/harness.js';
import { inTransaction, LiveSet, stage } from '../../streams/support.js';
import { TestPostgres } from '../../support/postgres.js';

const ACCOUNTS = 8;
const ORDERS = 500;
const TENANTS = 4;
const STATUSES = ['draft', 'open', 'paid'];
const BEAT_MS = 500;
const BACKUP_PAUSE_MS = 15_000;
const PATIENTLY = { timeout: 60_000, interval: 500 };

/** A node that is frozen or cut off is given up on soon, as an application would have it. */
export const CLIENT_OPTIONS = {
  connectTimeoutMS: 3000,
  socketTimeoutMS: 5000,
  serverSelectionTimeoutMS: 2000,
  heartbeatFrequencyMS: 1000,
};

/** By an equality, by a list, and by a range, which a node tests in different ways. The beat matches them all. */
const LIVE_FILTERS = [{ tenant: 0, status: 'open' }, { status: { $in: ['open', 'paid'] } }, { total: { $gte: 50 } }];
const BEAT = { _id: 'beat', tenant: 0, status: 'open', total: 50 };

const beatIn = (collection) =>
  collection.replaceOne({ _id: BEAT._id }, { ...BEAT, at: new Date().toISOString() }, { upsert: true });

/** Writes to the database `shop`, whose size stays the same. Transfers keep the total of its accounts at 0. */
export async function startShop({ client, cluster, random, stalls, writers }) {
  const [accounts, orders] = ['accounts', 'orders'].map((name) => client.db('shop').collection(name));
  const order = () => ({
    tenant: random.between(0, TENANTS - 1),
    status: random.pick(STATUSES),
    total: random.between(0, 99),
  });
  await orders.insertMany(times(ORDERS, (_id) => ({ _id, ...order() })));
  await accounts.insertMany(times(ACCOUNTS, (_id) => ({ _id, cents: 0 })));
  await orders.createIndex({ tenant: 1, status: 1 });
  await beatIn(orders);
  for (const _id of [100, 200, 300, 400]) await cluster.command({ split: orders.namespace, middle: { _id } });

  const pay = (cents, session) =>
    accounts.updateOne({ _id: random.between(0, ACCOUNTS - 1) }, { $inc: { cents } }, { session });
  const writes = [
    (_id) => inTransaction(client, (session) => pay(_id + 1, session).then(() => pay(-_id - 1, session))),
    (_id) => orders.replaceOne({ _id }, order(), { upsert: true }),
    (_id) => orders.replaceOne({ _id }, order(), { upsert: true }),
    (_id) => orders.updateOne({ _id }, { $set: { status: random.pick(STATUSES) }, $inc: { 'seen.times': 1 } }),
    (_id) => orders.updateMany({ _id: { $gte: _id, $lt: _id + 10 } }, { $inc: { total: random.between(-40, 60) } }),
    (_id) => orders.deleteOne({ _id }),
  ];
  writers.repeat(50, () => random.pick(writes)(random.between(0, ORDERS - 1)));
  writers.repeat(BEAT_MS, () => beatIn(orders));

  // Writes have stalled only while no node acknowledges any.
  for (const node of cluster.nodes) {
    const probes = (await node.connect(CLIENT_OPTIONS)).db('probes').collection('probes');
    const probe = () => probes.updateOne({ _id: node.id }, { $inc: { count: 1 } }, { upsert: true });
    writers.repeat(BEAT_MS, () => probe().then(() => stalls.note('writes')));
  }
}

/** Each is resumed from its own token after any fault, and `LiveSet` refuses an event that does not fit its set. */
export function startLiveQueries({ client, stalls, readers }) {
  const orders = client.db('shop').collection('orders');
  const sets = LIVE_FILTERS.map((live, at) => {
    const set = new LiveSet();
    let stream;
    readers.repeat(0, async () => {
      if (!stream || stream.closed) {
        stream = orders.watch([stage({ live })], { resumeAfter: stream?.resumeToken, maxAwaitTimeMS: BEAT_MS });
      }
      const event = await stream.tryNext().catch((error) => stream.close().then(() => Promise.reject(error)));
      if (event) set.apply(event);
      if (event?.fullDocument?._id === BEAT._id) stalls.note(`live query ${at + 1}`, Date.parse(event.fullDocument.at));
    });
    return set;
  });

  return async () => {
    const byId = (documents) => Object.fromEntries(documents.map((document) => [document._id, document]));
    for (const [at, filter] of LIVE_FILTERS.entries()) {
      const found = await orders.find(filter).toArray();
      expect(found.length).toBeGreaterThan(1);
      await expect.poll(() => byId([...sets[at].documents.values()]), PATIENTLY).toEqual(byId(found));
    }
  };
}

export async function startDelivery({ client, stalls, readers, keepRunning }) {
  const postgres = await TestPostgres.start();
  onTestFinished(() => postgres.dispose());
  keepRunning('delivery', 'watch', 'shop', '--snapshot', '--consumer', 'tables', '--to', postgres.url);
  const look = () =>
    postgres.rows(`SELECT
      (SELECT sum((doc -> 'cents')::int)::int FROM shop.accounts) AS cents,
      (SELECT doc ->> 'at' FROM shop.orders WHERE id = '"beat"') AS at`);
  await vi.waitFor(async () => expect(await look()).toEqual([{ cents: 0, at: expect.any(String) }]), PATIENTLY);
  readers.repeat(2 * BEAT_MS, async () => {
    const [{ cents, at }] = await look();
    expect(cents, 'PostgreSQL shows part of a transaction').toBe(0);
    stalls.note('delivery', Date.parse(at));
  });

  return async () =>
    expect.poll(() => tablesOf(postgres, 'shop'), PATIENTLY).toEqual(await contentsOf(client.db('shop')));
}

/** Moves the database `legacy` in from a single node, on which its documents, indexes and collections keep changing. */
export async function startMigration({ client, seed, stalls, readers, writers, user, keepRunning }) {
  const node = await ownNode().start();
  const [source, target] = [await node.connect(), client].map((side) => side.db('legacy'));
  const workload = new Workload(source, { seed, items: 2000, pauseMs: 100 });
  await workload.setUp();
  workload.start();
  onTestFinished(() => workload.stop());
  writers.repeat(BEAT_MS, () => beatIn(source.collection('beats')));
  const line = ['migrate', '--from', node.uri, 'legacy'];
  const run = keepRunning('migration', ...line);
  readers.repeat(2 * BEAT_MS, async () => {
    const beat = await target.collection('beats').findOne();
    if (beat) stalls.note('migration', Date.parse(beat.at));
  });

  return async () => {
    await workload.stop();
    await run.stop();
    await user.json(...line, '--until', 'now');
    expect(await user.run(...line, '--compare')).toMatchObject({ code: 0, stdout: '' });
    await expectSameContents(target, source);
  };
}

/** Adds to one directory, so what is restored rests on every increment that was taken during the faults. */
export function startBackups({ client, stalls, writers, user }) {
  const counts = { bases: 0, increments: 0, unavailable: 0 };
  writers.repeat(BACKUP_PAUSE_MS, async () => {
    const startedMs = Date.now();
    const { code, stdout, stderr } = await user.run('backup', 'backup', '--json');
    // A backup may say that a node which it needs is away. The next must then make up for it.
    expect([0, 3], `A backup failed: ${stdout}${stderr}`).toContain(code);
    if (code === 0) stalls.note('backups', startedMs);
    counts[code === 3 ? 'unavailable' : JSON.parse(stdout).incremental ? 'increments' : 'bases']++;
  });

  return async () => {
    console.log('Backups:', counts);
    expect(await user.json('backup', 'backup')).toMatchObject({ incremental: true });
    const node = ownNode();
    await user.json('restore', 'backup', '--data-dir', node.dataDir);
    const restored = await (await node.start()).connect();
    for (const name of ['shop', 'legacy', 'probes']) await expectSameContents(restored.db(name), client.db(name));
  };
}
