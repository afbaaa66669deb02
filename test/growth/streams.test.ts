import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { StreamPipeline } from '../../src/engine/services/streams/pipeline.js';
import { WakeQueue } from '../../src/engine/services/streams/waking/wake-queue.js';
import { FieldKeys } from '../../src/engine/storage/history/events/event-keys.js';
import { idsOf, mark, replay, times } from '../node/harness.js';
import { hostedNode } from '../node/hosted-node.js';
import { spy } from './spy.js';

const STREAMS = 20;

/** Opens a stream for each filter, and resolves when all are waiting, with a promise of each one's next batch. */
async function waitingStreams({ client }, filters) {
  const db = client.db('growth');
  const batches = [];
  for (const $match of filters) {
    const session = client.startSession();
    const pipeline = [{ $changeStream: {} }, { $match }];
    const { cursor } = await db.command({ aggregate: 'items', cursor: {}, pipeline }, { session });
    const batch = db.command({ getMore: cursor.id, collection: 'items', maxTimeMS: 600_000 }, { session });
    batches.push(batch.then(({ cursor }) => idsOf(cursor.nextBatch)).catch((error) => error));
  }
  const states = async () => (await client.db('admin').command({ teselaStreams: 1 })).streams.map(({ state }) => state);
  await expect.poll(states, { timeout: 20_000 }).toEqual(filters.map(() => 'waiting'));
  return batches;
}

test.each([
  ['a range', (n) => ({ 'fullDocument.price': { $gte: 1000 + 10 * n, $lt: 1010 + 10 * n } })],
  ['a long list', (n) => ({ 'fullDocument.price': { $in: [1005 + 10 * n, ...times(200, (at) => -1 - at)] } })],
  ['alternatives', (n) => ({ $or: [{ 'fullDocument.price': 1005 + 10 * n }, { 'fullDocument.age': { $gt: n } }] })],
  ['an operation or a value', (n) => ({ $or: [{ operationType: 'delete' }, { 'fullDocument.price': 1005 + 10 * n }] })],
])('among streams that ask for %s, a write wakes only the one that wants it', async (_, filterOf) => {
  const node = await hostedNode();
  const items = node.client.db('growth').collection('items');
  await items.insertOne({});
  const batches = await waitingStreams(node, times(STREAMS, filterOf));

  const [wakes, filterings] = [spy(WakeQueue.prototype, 'add'), spy(StreamPipeline.prototype, 'run')];
  await items.insertMany(times(500, (_id) => ({ _id, price: _id === 499 ? 1075 : _id })));
  expect(await batches[7]).toEqual([499]);
  expect([wakes.calls.length, filterings.calls.length]).toEqual([1, 1]);
});

test('a filter that throws while a write is dispatched stops neither the node nor a stream', async () => {
  const node = await hostedNode();
  const items = node.client.db('growth').collection('items');
  await items.insertOne({});
  const [batch] = await waitingStreams(node, [{ 'fullDocument.price': { $gt: 1 } }]);
  const failing = vi.spyOn(FieldKeys.prototype, 'keysOf').mockImplementationOnce(() => {
    throw new Error('a fault that this test provokes');
  });
  onTestFinished(() => failing.mockRestore());
  await items.insertOne({ _id: 1, price: 2 });
  expect(await batch).toEqual([1]);
  expect(await items.countDocuments()).toBe(2);
});

describe('a filter on a computed namespace', () => {
  const namespace = { $concat: ['$ns.db', '.', '$ns.coll'] };
  const wrap = { $replaceRoot: { newRoot: { namespace, event: '$$ROOT' } } };
  const unwrap = { $replaceRoot: { newRoot: '$event' } };
  const inserts = { 'event.operationType': { $in: ['insert', 'update'] } };

  test.each([
    ['in a wrapper', [wrap, { $match: { $and: [{ namespace: /SHOP.orders/i }, inserts] } }, unwrap], [1, 2]],
    ['beside a field', [wrap, { $match: { namespace: 'shop.orders', 'event.fullDocument.n': 2 } }, unwrap], [2]],
    ['in an added field', [{ $addFields: { namespace } }, { $match: { namespace: /orders$/ } }], [1, 2, 1]],
    [
      'in an expression, after a test of size',
      [
        { $match: { $expr: { $lte: [{ $bsonSize: '$fullDocument' }, 1000] } } },
        { $match: { $expr: { $regexMatch: { input: namespace, regex: '^shop.orders$', options: 'i' } } } },
      ],
      [1, 2, 1],
    ],
  ])('%s reads no event of other namespaces', async (_, pipeline, expected) => {
    const { client } = await hostedNode();
    const [orders, visits] = ['orders', 'visits'].map((name) => client.db('shop').collection(name));
    const resumeAfter = await mark(client);
    await visits.insertMany(times(500, (n) => ({ n })));
    await orders.insertMany([1, 2].map((n) => ({ _id: n, n })));
    await orders.deleteOne({ _id: 1 });

    const filterings = spy(StreamPipeline.prototype, 'run');
    const events = await replay(client, client, { resumeAfter }, pipeline);
    expect(idsOf(events)).toEqual(expected);
    expect(filterings.calls.length).toBeLessThanOrEqual(3);
    // A stage that cannot be followed keeps the rest from being decided by labels.
    expect(await replay(client, client, { resumeAfter }, [{ $redact: '$$KEEP' }, ...pipeline])).toEqual(events);
  });
});

test('a replay tests events where they are stored, and makes nothing of those that fail', async () => {
  const { client } = await hostedNode();
  const items = client.db('shop').collection('items');
  const resumeAfter = await mark(client);
  await items.insertMany(times(500, (_id) => ({ _id, n: _id })));
  await items.updateOne({ _id: 1 }, { $set: { n: 700 } });
  const pipeline = [{ $match: { 'fullDocument.n': { $mod: [350, 0] } } }, { $project: { documentKey: 1 } }];

  const filterings = spy(StreamPipeline.prototype, 'run');
  expect(idsOf(await replay(client, items, { resumeAfter }, pipeline))).toEqual([0, 350]);
  expect(filterings.calls).toHaveLength(2);
  const withLookup = { resumeAfter, fullDocument: 'updateLookup' };
  expect(idsOf(await replay(client, items, withLookup, pipeline))).toEqual([0, 350, 1]);
});
