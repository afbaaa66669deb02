import { expect, onTestFinished, test, vi } from 'vitest';
import { QUERY_PARTS_MAX } from '../../src/engine/base/limits.js';
import { MEMORY } from '../../src/engine/base/memory.js';
import { Reservation } from '../../src/engine/base/structures/memory-pool.js';
import { hostedNode } from '../node/hosted-node.js';

// The node runs in this process, so a test can stand in for the other clients by taking a pool's memory itself.

const PADDING = 'x'.repeat(16 * 1024);

function occupy(pool, share) {
  const reservation = new Reservation(pool);
  reservation.add(share * pool.bytesMax);
  onTestFinished(() => reservation.release());
  return reservation;
}

test('sorts and groupings give the same from disk when queries are crowded, and are refused when they are full', async () => {
  const { client } = await hostedNode();
  const items = client.db('memory').collection('items');
  await items.insertMany(Array.from({ length: 400 }, (_, _id) => ({ _id, key: (7 * _id) % 50, padding: PADDING })));
  const pipelines = [
    [{ $sort: { key: -1, padding: 1 } }],
    [{ $group: { _id: '$key', all: { $push: '$$ROOT' } } }, { $sort: { _id: 1 } }],
    [{ $setWindowFields: { partitionBy: '$key', output: { all: { $push: '$_id' } } } }],
    [{ $bucketAuto: { groupBy: '$key', buckets: 5, output: { all: { $push: '$$ROOT' } } } }],
  ];
  const run = (pipeline) => items.aggregate(pipeline).toArray();
  const expected = await Promise.all(pipelines.map(run));

  const others = occupy(MEMORY.queries, 0.6);
  expect(await Promise.all(pipelines.map(run))).toEqual(expected);
  others.set(MEMORY.queries.bytesMax);
  const refusal = { codeName: 'ExceededMemoryLimit', message: expect.stringMatching(/queries and open cursors/) };
  for (const pipeline of [...pipelines, [{ $sample: { size: 100 } }], []]) {
    await expect(run(pipeline)).rejects.toMatchObject(refusal);
  }
  expect(await items.findOne({ _id: 1 })).toMatchObject({ key: 7 });

  others.release();
  expect(await run(pipelines[0])).toEqual(expected[0]);
  await items.find({}, { sort: { key: 1 }, singleBatch: true, batchSize: 2 }).toArray();
  await expect.poll(() => MEMORY.queries.usedBytes).toBe(0);
});

test('a large transaction is run again while others hold too much, and a small one is not', async () => {
  const { client } = await hostedNode();
  const items = client.db('memory').collection('items');
  const transact = (body) => client.withSession((session) => session.withTransaction(body));
  const others = occupy(MEMORY.transactions, 1);
  await transact((session) => items.insertOne({ _id: 'small' }, { session }));

  const errors = [];
  await transact((session) =>
    items.insertOne({ _id: 'large', padding: PADDING }, { session }).catch((error) => {
      errors.push(error.message);
      others.release();
      throw error;
    }),
  );
  expect(errors).toEqual([expect.stringMatching(/open transactions hold \d+ bytes, which is the limit/)]);
  expect(await items.distinct('_id')).toEqual(['large', 'small']);
  expect(MEMORY.transactions.usedBytes).toBe(0);
});

test('the filters and plans of open cursors and streams are counted, and a large one is refused when there is no room', async () => {
  const { client } = await hostedNode();
  const db = client.db('memory');
  const items = db.collection('items');
  await items.insertMany(Array.from({ length: 300 }, (_, _id) => ({ _id })));
  const $in = Array.from({ length: 20_000 }, (_, at) => at);
  const openers = [
    () => items.find({ _id: { $in } }),
    () => items.aggregate([{ $set: { n: 1 } }, { $match: { n: { $in } } }]),
    () => items.find({}, { let: { all: { $range: [0, 200_000] } } }),
    () => items.watch([{ $match: { 'fullDocument.n': { $in } } }], { maxAwaitTimeMS: 1 }),
  ];
  for (const open of openers) {
    const cursor = open();
    await cursor.tryNext();
    expect(MEMORY.queries.usedBytes).toBeGreaterThan(100 * $in.length);
    await cursor.close();
    await expect.poll(() => MEMORY.queries.usedBytes).toBe(0);
  }

  occupy(MEMORY.queries, 0.999);
  const refusal = { codeName: 'ExceededMemoryLimit' };
  await expect(items.countDocuments({ _id: { $in } })).rejects.toMatchObject(refusal);
  await expect(items.deleteMany({ _id: { $in } })).rejects.toMatchObject(refusal);
  expect(await items.countDocuments({ _id: { $in: [1, 2] } })).toBe(2);
});

test('the table of a join is counted for as long as its cursor is open', async () => {
  const { client } = await hostedNode();
  const db = client.db('memory');
  await db.collection('orders').insertMany(Array.from({ length: 200 }, (_, n) => ({ n })));
  await db.collection('parts').insertMany(Array.from({ length: 10_000 }, (_, n) => ({ n })));
  const cursor = db
    .collection('orders')
    .aggregate([{ $lookup: { from: 'parts', localField: 'n', foreignField: 'n', as: 'parts' } }]);
  await cursor.next();
  expect(MEMORY.queries.usedBytes).toBeGreaterThan(100 * 10_000);
  await cursor.close();
  await expect.poll(() => MEMORY.queries.usedBytes).toBe(0);
});

test('a filter with too many parts is refused before it is compiled', async () => {
  const { client } = await hostedNode();
  const $or = Array.from({ length: QUERY_PARTS_MAX / 2 }, (_, n) => ({ n }));
  await expect(client.db('memory').collection('items').findOne({ $or })).rejects.toThrow(/fields and operators/);
});

test('reads wait while untaken replies are at their ceiling, and writes by _id do not', async () => {
  const { client } = await hostedNode();
  const items = client.db('memory').collection('items');
  await items.insertOne({ _id: 1 });
  const others = occupy(MEMORY.replies, 3);
  const waits = vi.spyOn(MEMORY.replies, 'relieved');
  const reading = items.findOne({ _id: 1 });
  await expect.poll(() => waits.mock.calls.length).toBe(1);
  await items.updateOne({ _id: 1 }, { $set: { n: 1 } });
  others.release();
  expect(await reading).toMatchObject({ _id: 1 });
});
