import { Decimal128, Double, Long } from 'mongodb';
import { describe, expect, test } from 'vitest';
import { bucketOf } from '../../src/engine/base/keys/partition.js';
import { failureOf, idsOf, mark, ownNode, sharedNode, take, times, together, watchNow } from '../node/harness.js';
import { brief, inTransaction, read, stage } from './support.js';

const shared = sharedNode();

test.for([
  [[stage(true)], 14],
  [[stage({ snapshots: true })], 40415],
  [[stage({ snapshot: 'yes' })], 14],
  [[stage({ snapshotEnd: true })], 72],
  [[stage({ partition: { index: 4, of: 4 } })], 2],
  [[stage({ partition: { index: 0, of: 2000 } })], 2],
  [[stage({ partition: { index: 0.5, of: 2 } })], 2],
  [[stage({ partition: { of: 4 } })], 40414],
  [[stage({ consumer: '' })], 2],
  [[stage({ consumer: 'a\x1b[2J' })], 2],
  [[stage({ consumer: 'x'.repeat(256) })], 2],
  [[{ $match: {} }, stage({})], 40602],
  [[stage({}), stage({})], 40602],
])('%j is refused with %i', async ([pipeline, code]) => {
  expect(await failureOf(shared.db.watch(pipeline).tryNext())).toMatchObject({ code });
});

describe('transactionEnds', () => {
  const ENDS = stage({ transactionEnds: true });
  const commit = (items, ids) =>
    inTransaction(shared.client, (session) =>
      items.insertMany(
        ids.map((_id) => ({ _id })),
        { session },
      ),
    );

  test('an end follows at once, even if the filter drops the last event and knows nothing of ends', async () => {
    const items = shared.db.collection('items');
    const stream = await watchNow(items, [ENDS, { $match: { 'fullDocument._id': { $in: [1, 2, 5] } } }]);
    await commit(items, [1, 2, 3]);
    const [, second, end] = await take(stream, 3);
    const { lsid, txnNumber, clusterTime, wallTime } = second;
    expect(end).toEqual({ _id: end._id, operationType: 'endOfTransaction', lsid, txnNumber, clusterTime, wallTime });

    await commit(items, [4]);
    await items.insertOne({ _id: 5 });
    expect(brief([await stream.next()])).toEqual(['insert 5']);
    expect(await stream.tryNext()).toBeNull();
  });

  test('from any event and any batch, a stream resumes with exactly the rest', async () => {
    const { client, db } = shared;
    const items = db.collection('items');
    const start = await mark(client);
    // So large that the tail is read in several pages.
    await commit(
      items,
      times(9000, (id) => id),
    );
    await commit(items, [-1, -2]);
    const pipeline = [ENDS, { $match: { 'documentKey._id': { $lt: 2 } } }];
    const expected = ['insert 0', 'insert 1', 'endOfTransaction', 'insert -1', 'insert -2', 'endOfTransaction'];

    const events = [];
    for (let resumeAfter = start; events.length < expected.length; ) {
      const opening = { aggregate: 'items', pipeline: [{ $changeStream: { resumeAfter } }, ...pipeline] };
      const { cursor } = await db.command({ ...opening, cursor: { batchSize: 1 } });
      events.push(...cursor.firstBatch);
      resumeAfter = cursor.postBatchResumeToken;
    }
    expect(brief(events)).toEqual(expected);
    for (const [at, { _id }] of events.entries()) {
      expect(await read(client, items, pipeline, { resumeAfter: _id })).toEqual(events.slice(at + 1));
    }
  });
});

describe('partition', () => {
  const partition = (index, of, more) => [stage({ partition: { index, of }, ...more })];

  test('partitions are disjoint, complete and even, from memory, from history and in a snapshot', async () => {
    const node = await ownNode().start();
    const client = await node.connect();
    const items = await client
      .db('shop')
      .createCollection('items', { changeStreamPreAndPostImages: { enabled: true } });
    const start = await mark(client);
    await items.insertMany(times(2000, (_id) => ({ _id })));
    await items.updateMany({}, [{ $set: { copy: '$_id' } }]);
    await items.createIndex({ copy: 1 });
    const options = { resumeAfter: start, showExpandedEvents: true, fullDocumentBeforeChange: 'required' };
    const readPartitions = () => together(4, (index) => read(client, items, partition(index, 4), options));

    const partitions = await readPartitions();
    const whole = await read(client, items, [], options);
    for (const events of partitions) {
      const ids = new Set(events.map((event) => event.documentKey?._id));
      expect(events).toEqual(whole.filter((event) => ids.has(event.documentKey?._id)));
      expect(events.at(-1).operationType).toBe('createIndexes');
      expect(Math.abs(ids.size - 500)).toBeLessThan(80);
    }
    expect(partitions.flat()).toHaveLength(4004);

    await node.stop();
    await node.start();
    expect(await readPartitions()).toEqual(partitions);
    const inserted = (events) => idsOf(events.filter(({ operationType }) => operationType === 'insert'));
    const copies = await together(4, (index) => read(client, items, partition(index, 4, { snapshot: true })));
    expect(copies.map(idsOf)).toEqual(partitions.map(inserted));
    const half = await read(client, items, partition(0, 2), options);
    expect(inserted(half)).toEqual(inserted(partitions.slice(0, 2).flat()).sort((a, b) => a - b));
  });

  test('equal numbers of different types fall in one partition', async () => {
    const { client, db } = shared;
    const items = db.collection('items');
    const resumeAfter = await mark(client);
    for (const _id of [7, new Double(7), Long.fromInt(7), new Decimal128('7.0')]) {
      await items.insertOne({ _id });
      await items.deleteOne({ _id });
    }
    const partitions = await together(8, (index) => read(client, items, partition(index, 8), { resumeAfter }));
    expect(partitions.map(({ length }) => length).filter(Boolean)).toEqual([8]);
  });

  test('the hash is the one that history was stored with', () => {
    expect(['', 'a', 'orders'].map(bucketOf)).toMatchInlineSnapshot(`
      [
        43838,
        6784,
        31572,
      ]
    `);
  });
});
