import { setTimeout as sleep } from 'node:timers/promises';
import { MongoClient } from 'mongodb';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { User } from '../cli/run.js';
import { expectSameContents } from '../migrate/support.js';
import { Workload } from '../migrate/workload.js';
import { TestNode } from '../support/node.js';

const SEED = Number(process.env.SEED ?? 1);
const PATIENTLY = { timeout: 120_000, interval: 200 };

const nodes = {};
const clients = {};
let destination;
let databases = 0;

// With DELIVER_TO, the destination is that server, such as a real MongoDB, and not a second Tesela.
beforeAll(async () => {
  nodes.source = await TestNode.start();
  if (!process.env.DELIVER_TO) nodes.target = await TestNode.start();
  destination = process.env.DELIVER_TO ?? nodes.target.uri;
  clients.source = await nodes.source.connect();
  clients.target = await MongoClient.connect(destination);
});
afterAll(() => Promise.all([clients.target.close(), ...Object.values(nodes).map((node) => node.dispose())]));

function pair() {
  const name = `mirror_test_${process.pid}_${++databases}`;
  const user = new User(nodes.source.uri);
  const [source, target] = [clients.source.db(name), clients.target.db(name)];
  const line = ['watch', name, '--to', destination];
  onTestFinished(() => target.dropDatabase());
  return {
    source,
    target,
    start: (...flags) => user.start(...line, ...flags),
    async catchUp(...flags) {
      const { code, stderr } = await user.run(...line, '--until', 'now', ...flags);
      expect(code, stderr).toBe(0);
    },
    expectEqual: (options) => expectSameContents(target, source, options),
  };
}

test(`with the watch and each node killed at random, the copy ends equal (seed ${SEED})`, {
  timeout: 600_000,
}, async () => {
  const { source, target, start, catchUp, expectEqual } = pair();
  const workload = new Workload(source, { seed: SEED, items: 500 });
  onTestFinished(() => workload.stop());
  await catchUp();
  await workload.setUp();

  const sums = new Set();
  const observe = async () => {
    const accounts = target.collection('accounts').find({}, { readConcern: { level: 'snapshot' } });
    const balances = await accounts.toArray().catch(() => []);
    if (balances.length > 0) sums.add(balances.reduce((sum, { balance }) => sum + balance, 0));
  };
  const positions = clients.target.db('_tesela').collection('positions');
  const position = async () => (await positions.findOne({ _id: { $regex: source.databaseName } }))?.position;
  workload.start();
  for (const victim of ['watch', 'watch', 'target', 'watch', 'source', 'watch', 'watch', 'watch']) {
    const before = await position();
    const run = start();
    await expect.poll(async () => run.process.exitCode !== null || (await position()) !== before, PATIENTLY).toBe(true);
    for (let looks = workload.below(10); looks > 0; looks--) await Promise.all([observe(), sleep(20)]);
    if (nodes[victim]) {
      if (victim === 'source') await workload.stop();
      await nodes[victim].stop('SIGKILL');
      await nodes[victim].start();
      if (victim === 'source') workload.start();
      const interrupted = await position();
      await expect
        .poll(async () => run.process.exitCode !== null || (await position()) !== interrupted, PATIENTLY)
        .toBe(true);
    }
    const { code, stderr } = await run.stop('SIGKILL');
    expect(code, stderr).toBe(null);
  }
  await workload.stop();
  await catchUp();
  await observe();
  expect([...sums], 'no transfer was seen in part').toEqual([0]);
  await expectEqual();
});

test('a transaction arrives as one, however large and with the collection that it makes, and only once', async () => {
  const { source, target, catchUp } = pair();
  await catchUp();
  await source.client.withSession((session) =>
    session.withTransaction(async () => {
      await source.collection('a').insertMany([{ _id: 1 }, { _id: 2 }], { session });
      await source.collection('b').createIndex({ x: 1 }, { session });
      await source.collection('b').insertMany([{ _id: 3 }, { _id: 4 }], { session });
    }),
  );
  const stream = target.watch([{ $match: { operationType: { $in: ['insert', 'replace', 'delete'] } } }]);
  onTestFinished(() => stream.close());
  await stream.tryNext();
  for (const _ of [1, 2]) await catchUp('--batch', '1');
  await target.collection('end').insertOne({ _id: 5 });
  const events = [];
  while (events.at(-1)?.documentKey._id !== 5) events.push(await stream.next());
  expect(events.map((event) => event.documentKey._id)).toEqual([1, 2, 3, 4, 5]);
  expect(new Set(events.slice(0, 4).map((event) => String(event.clusterTime))).size).toBe(1);
});

test('without a snapshot, a document that the destination lacks is copied when it changes', async () => {
  const { source, catchUp, expectEqual } = pair();
  await source.collection('a').insertOne({ _id: 1, old: [1] });
  await catchUp('--since', 'now');
  await source.collection('a').updateOne({ _id: 1 }, { $push: { old: 2 } });
  await catchUp();
  await expectEqual();
});

test('a collection that $out replaces keeps its indexes', async () => {
  const { source, catchUp, expectEqual } = pair();
  await catchUp();
  await source.collection('a').insertOne({ _id: 1 });
  await source.collection('b').createIndex({ x: 1 });
  await source
    .collection('a')
    .aggregate([{ $out: 'b' }])
    .toArray();
  await catchUp();
  await expectEqual();
});

test('workers that share a stream each drop and move only their own documents', async () => {
  const { source, catchUp, expectEqual } = pair();
  const fill = (name, from) =>
    source.collection(name).insertMany(Array.from({ length: 20 }, (_, n) => ({ _id: from + n })));
  const work = async () => {
    for (const partition of ['0/2', '1/2']) await catchUp('--snapshot', '--partition', partition);
  };
  await Promise.all([fill('a', 0), fill('b', 100), fill('c', 200)]);
  await work();
  await source.collection('a').rename('b', { dropTarget: true });
  await source.collection('c').drop();
  await Promise.all([fill('a', 300), fill('c', 400)]);
  await work();
  await expectEqual({ withSchema: false });
});

test('a document that the destination refuses stops delivery, or becomes a dead letter', async () => {
  const { source, target, start, catchUp } = pair();
  await source.createCollection('a');
  await target.createCollection('a', { validator: { bad: { $exists: false } } });
  await catchUp();
  await source.collection('a').insertOne({ _id: 1 });
  await source.collection('a').insertOne({ _id: 2, bad: true });
  await source.collection('a').insertOne({ _id: 3 });
  expect(await start('--until', 'now').ended).toMatchObject({ code: 1, stderr: expect.stringContaining('{"_id":2}') });
  expect(await target.collection('a').distinct('_id')).toEqual([1]);
  await catchUp('--dead-letter', 'dead.jsonl');
  expect(await target.collection('a').distinct('_id')).toEqual([1, 3]);
});

test('a cluster is not delivered to itself', async () => {
  expect((await new User(nodes.source.uri).run('watch', 'shop', '--to', nodes.source.uri)).code).toBe(2);
});
