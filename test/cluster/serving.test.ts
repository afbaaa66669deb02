import { MaxKey, MinKey, type MongoClient } from 'mongodb';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { TestCluster } from '../support/cluster.js';
import { take } from '../support/workload.js';

let cluster: TestCluster;
/** One for each node. */
let clients: MongoClient[];

beforeAll(async () => {
  cluster = await TestCluster.start();
  clients = await Promise.all(cluster.nodes.map((node) => node.connect()));
});
afterAll(() => cluster?.dispose());

const through = (index, name) => clients[index % 3].db('shop').collection(name);

/** Makes the collection three ranges, from `_id` 0, 100 and 200, led by n1, n2 and n3. */
async function spread(name) {
  const namespace = `shop.${name}`;
  await clients[0].db('shop').createCollection(name);
  for (const _id of [100, 200]) await cluster.command({ split: namespace, middle: { _id } });
  const bounds = [new MinKey(), 100, 200, new MaxKey()];
  for (const [at, { id }] of cluster.nodes.entries()) {
    await cluster.command({
      moveRange: namespace,
      min: { _id: bounds[at] },
      max: { _id: bounds[at + 1] },
      toShard: id,
    });
  }
  const { ranges } = await cluster.command({ teselaRanges: namespace });
  expect(ranges.map(({ leader }) => leader)).toEqual(['n1', 'n2', 'n3']);
}

test('three commands form a cluster whose nodes all list each other', async () => {
  const expected = cluster.nodes.map(({ port }, at) => ({
    id: `n${at + 1}`,
    address: `127.0.0.1:${port}`,
    state: 'live',
  }));
  for (const node of cluster.nodes) {
    expect(await cluster.command({ teselaStatus: 1 }, node)).toMatchObject({ mode: 'cluster', nodes: expected });
  }
});

test('a read through any node sees the write that another node has just acknowledged', async () => {
  await spread('counters');
  for (let n = 0; n < 90; n++) {
    const _id = 100 * (Math.floor(n / 3) % 3);
    await through(n, 'counters').updateOne({ _id }, { $set: { n } }, { upsert: true });
    expect(await through(n + 1, 'counters').findOne({ _id })).toEqual({ _id, n });
  }
});

test('every node streams the same events with the same tokens, and resumes from those of the others', async () => {
  await spread('orders');
  const { operationTime } = await clients[0].db('shop').command({ ping: 1 });
  await Promise.all(Array.from({ length: 300 }, (_, _id) => through(_id, 'orders').insertOne({ _id })));

  const [events, ...others] = await Promise.all(
    clients.map((_, at) => take(through(at, 'orders').watch([], { startAtOperationTime: operationTime }), 300)),
  );

  expect(new Set(events.map(({ documentKey }) => documentKey._id)).size).toBe(300);
  for (const other of others) expect(other).toEqual(events);
  expect(await take(through(2, 'orders').watch([], { resumeAfter: events[149]._id }), 150)).toEqual(events.slice(150));
});

test('transactions that span three leaders lose no update, and stream whole', async () => {
  await spread('accounts');
  const ids = [0, 100, 200];
  await through(0, 'accounts').insertMany(ids.map((_id) => ({ _id, balance: 0 })));
  const stream = through(1, 'accounts').watch();
  await stream.tryNext();

  const transfer = (at) =>
    clients[at % 3].withSession((session) =>
      session.withTransaction(async () => {
        for (const _id of ids) {
          const { balance } = await through(at, 'accounts').findOne({ _id }, { session });
          await through(at, 'accounts').updateOne({ _id }, { $set: { balance: balance + 1 } }, { session });
        }
      }),
    );
  await Promise.all(Array.from({ length: 6 }, (_, at) => transfer(at)));

  const balances = (await take(stream, 18)).map(({ updateDescription }) => updateDescription.updatedFields.balance);
  expect(balances).toEqual([1, 2, 3, 4, 5, 6].flatMap((balance) => [balance, balance, balance]));
});

test('a document far larger than a journal record is written through a node that does not lead it', async () => {
  await spread('files');
  const text = 'x'.repeat(5 * 1024 * 1024);
  await through(0, 'files').insertOne({ _id: 250, text });
  expect((await through(1, 'files').findOne({ _id: 250 })).text === text).toBe(true);
});
