import { createHash } from 'node:crypto';
import { cpSync, existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { BSON } from 'mongodb';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { TestCluster } from '../support/cluster.js';
import { scratchDirectory, TestNode } from '../support/node.js';
import { take, tokenOf } from '../support/workload.js';
import { User } from './run.js';

// A cluster with one replica of everything. n1 holds history, `kept` and the items below 10; n2 holds the rest.
// `earlyN2` is n2 as it was before the last writes.

const cluster = new TestCluster();
const earlyN2 = scratchDirectory();
let n1: string;
let n2: string;
let origin: object;
let lastToken: object;
let items: object[];

const shop = (client, name) => client.db('shop').collection(name);
const all = (collection, options = {}) => collection.find({}, { sort: { _id: 1 }, ...options }).toArray();
const consume = (client, name) =>
  shop(client, name).watch([{ $tesela: { consumer: `of-${name}` } }], { maxAwaitTimeMS: 1 });
const FIRST_ITEMS = Array.from({ length: 20 }, (_, _id) => ({
  _id,
  sku: _id,
  ...(_id === 11 && { a: [1], b: [2] }),
  ...(_id === 12 && { sizes: [1, 9] }),
}));

beforeAll(async () => {
  const first = await cluster.found();
  await cluster.command({ setClusterParameter: { teselaReplicas: { count: 1 } } });
  await cluster.command({ setClusterParameter: { teselaBalancer: { enabled: false } } });
  const client = await first.connect();
  origin = await tokenOf(shop(client, 'items'));
  for (const name of ['items', 'kept']) await consume(client, name).tryNext();
  await shop(client, 'items').insertMany(FIRST_ITEMS);
  await shop(client, 'items').createIndex({ sku: 1 }, { unique: true });
  await shop(client, 'kept').insertOne({ _id: 1 });
  await client.db('shop').createCollection('log', { capped: true, size: 10_000 });
  await shop(client, 'log').insertMany([{ _id: 3 }, { _id: 1 }, { _id: 2 }]);
  const second = await cluster.add();
  await cluster.command({ split: 'shop.items', middle: { _id: 10 } });
  await cluster.command({ moveRange: 'shop.items', min: { _id: 10 }, toShard: 'n2' });
  await cluster.command({ moveRange: 'shop.log', min: { _id: 1 }, toShard: 'n2' });

  await second.stop();
  cpSync(second.dataDir, earlyN2, { recursive: true });
  await cluster.restart(second);
  await shop(client, 'items').updateOne({ _id: 10 }, { $set: { sku: 100 } });
  await shop(client, 'items').updateOne({ _id: 0 }, { $set: { sku: 10 } });
  await shop(client, 'items').updateMany({ _id: { $in: [11, 12] } }, { $unset: { a: 1, sizes: 1 } });
  await shop(client, 'items').createIndexes([{ key: { a: 1, b: 1 } }, { key: { sizes: 1 } }]);
  await shop(client, 'items').insertOne({ _id: 20, sku: 20 });
  items = await all(shop(client, 'items'));
  lastToken = await tokenOf(shop(client, 'kept'));
  // A range that was written in a survivor's last tick counts as written since.
  const headroomMs = async () => (await cluster.command({ teselaToken: origin })).headroomMs;
  const writtenAtMs = await headroomMs();
  await vi.waitUntil(async () => (await headroomMs()) < writtenAtMs - 500, 30_000);

  await client.close();
  await first.stop();
  await vi.waitUntil(() => second.log.includes('cut off from the journal'), 30_000);
  await second.stop('SIGKILL');
  [n1, n2] = [first.dataDir, second.dataDir];
});

afterAll(async () => {
  await cluster.dispose();
  rmSync(earlyN2, { recursive: true });
});

async function recovered(...survivors) {
  const node = new TestNode();
  onTestFinished(() => node.dispose());
  const { code, stdout, stderr } = await new User().run('recover', ...survivors, '--data-dir', node.dataDir, '--json');
  const report = JSON.parse(stdout);
  const isWhole = report.lostRanges.length + report.staleRanges.length === 0 && !report.lostHistory;
  expect(code, stderr).toBe(isWhole ? 0 : 7);
  expect(stderr).toContain('has a new certificate authority');
  return { node, report };
}

const fingerprint = (directory) =>
  readdirSync(join(directory, 'state'), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => [
      name,
      createHash('sha1')
        .update(readFileSync(join(parentPath, name)))
        .digest(),
    ]);

async function expectCounts(client, documents) {
  const size = documents.reduce((total, document) => total + BSON.calculateObjectSize(document), 0);
  expect(await client.db('shop').command({ collStats: 'items' })).toMatchObject({ count: documents.length, size });
  const { ranges } = await client.db('admin').command({ teselaRanges: 'shop.items' });
  expect(ranges.map((range) => range.documents)).toEqual([10, documents.length - 10]);
}

const LOSS = { code: 280, message: expect.stringContaining('without some documents or changes of shop.items') };

test('survivors that hold everything between them found a cluster that has lost nothing', async () => {
  const before = [n1, n2].map(fingerprint);
  const { node, report } = await recovered(earlyN2, n1, n2, `${n2}/`);
  expect([n1, n2].map(fingerprint)).toEqual(before);
  expect(report).toMatchObject({ lostRanges: [], staleRanges: [], lostHistory: null, brokenConsumers: [] });
  expect(report.survivors).toHaveLength(3);
  expect(report.clusterId).not.toBe(report.formerClusterId);

  const next = new TestCluster();
  onTestFinished(() => next.dispose());
  await next.found(node);
  const client = await next.connect();
  expect(await all(shop(client, 'items'), { hint: 'sku_1' })).toEqual(items);
  await expectCounts(client, items);
  await expect(shop(client, 'items').insertOne({ sku: 15 })).rejects.toMatchObject({ code: 11000 });
  await shop(client, 'items').insertOne({ _id: 21, sku: 21 });
  await client.db('admin').command({ teselaSeekConsumer: 'of-items', to: 'stored' });
  const keys = (await take(consume(client, 'items'), 26)).map((event) => event.documentKey._id);
  expect(keys).toEqual([...FIRST_ITEMS.keys(), 10, 0, 11, 12, 20, 21]);
});

test('a range that no survivor holds is reported and empty, and its streams fail at the recovery', async () => {
  const { node, report } = await recovered(n1);
  expect(report).toMatchObject({
    lostRanges: [
      { namespace: 'shop.items', max: { $maxKey: 1 }, had: { documents: 11 }, has: { documents: 0 } },
      { namespace: 'shop.log', min: { $minKey: 1 }, had: { documents: 3 } },
    ],
    lostHistory: null,
    brokenConsumers: ['of-items'],
  });
  const client = await (await node.start()).connect();
  expect(await all(shop(client, 'items'), { hint: 'sku_1' })).toEqual(items.slice(0, 10));
  await expectCounts(client, items.slice(0, 10));

  const fresh = await tokenOf(shop(client, 'items'));
  await shop(client, 'items').insertOne({ _id: 15, sku: 15 });
  await shop(client, 'kept').insertOne({ _id: 2 });
  expect(await take(shop(client, 'items').watch([], { resumeAfter: fresh }), 1)).toHaveLength(1);
  await expect(consume(client, 'kept').next()).rejects.toThrow(/may have handled later changes/);
  await client.db('admin').command({ teselaSeekConsumer: 'of-kept', to: 'stored' });
  expect((await take(consume(client, 'kept'), 2)).map((event) => event.documentKey._id)).toEqual([1, 2]);
  const stream = shop(client, 'items').watch([], { resumeAfter: origin });
  for (let count = 0; count < 25; count++) await stream.next();
  await expect(stream.next()).rejects.toMatchObject(LOSS);
  await expect(client.watch([], { resumeAfter: lastToken }).next()).rejects.toMatchObject(LOSS);
});

test('a range from a survivor that was behind is reported, and the indexes are made true of it', async () => {
  const { node, report } = await recovered(n1, earlyN2);
  expect(report).toMatchObject({
    lostRanges: [],
    staleRanges: [{ namespace: 'shop.items', from: { node: 'n2' }, had: { documents: 11 }, has: { documents: 10 } }],
    changedIndexes: [
      { name: 'sku_1', problem: 'duplicated' },
      { name: 'a_1_b_1', problem: 'dropped' },
    ],
  });
  const client = await (await node.start()).connect();
  const collection = shop(client, 'items');
  const expected = [...items.slice(0, 10), ...FIRST_ITEMS.slice(10)];
  expect(await all(collection, { hint: 'sizes_1' })).toEqual(expected);
  await expectCounts(client, expected);
  expect(await collection.countDocuments({ sizes: { $gt: 5, $lt: 3 } }, { hint: 'sizes_1' })).toBe(1);
  expect(await collection.countDocuments({ sku: 10 })).toBe(2);
  await expect(collection.insertOne({ sku: 15 })).rejects.toMatchObject({ code: 11000 });
  await collection.deleteOne({ _id: 10 });
  await client.db('shop').command({ collMod: 'items', index: { name: 'sku_1', unique: true } });
  expect(await shop(client, 'log').find().toArray()).toEqual([{ _id: 3 }, { _id: 1 }, { _id: 2 }]);
  await expect(collection.watch([], { resumeAfter: lastToken }).next()).rejects.toMatchObject(LOSS);
});

test('missing history raises the floor, and a token from after the recovered time is refused', async () => {
  const node = new TestNode();
  onTestFinished(() => node.dispose());
  const user = new User();
  const { code, stdout } = await user.run('recover', earlyN2, '--data-dir', node.dataDir);
  expect(code).toBe(7);
  expect(stdout).toContain('after that time, if there were any, are lost');
  expect(stdout).toContain('shop.items from MinKey to 10 had 10 documents');
  expect(stdout).toContain('No survivor holds 1 segment of history');
  const client = await (await node.start()).connect();
  const resume = (resumeAfter) => shop(client, 'log').watch([], { resumeAfter }).next();
  await expect(resume(origin)).rejects.toMatchObject({ code: 286 });
  await expect(resume(lastToken)).rejects.toMatchObject({ code: 280, message: expect.stringContaining('is later') });

  const refusal = async (...survivors) => (await user.run('recover', ...survivors, '--data-dir', 'new')).stderr;
  expect(await refusal(n1, node.dataDir)).toContain('A single node needs no recovery');
  expect(await refusal(n1, '.')).toContain('is a survivor');
  cpSync(join(n1, 'cluster'), join(node.dataDir, 'cluster'), { recursive: true });
  expect(await refusal(n1, node.dataDir)).toContain('is running');
  await node.stop();
  expect(await refusal(n1, node.dataDir)).toContain('different clusters');
  expect(existsSync(join(user.home, 'new/state/store.sqlite'))).toBe(false);
});
