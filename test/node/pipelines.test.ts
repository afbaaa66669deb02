import { Decimal128, Long } from 'mongodb';
import { describe, expect, onTestFinished, test } from 'vitest';
import { failureOf, idsOf, MiB, mark, replay, seededRandom, sharedNode, take, times, watchNow } from './harness.js';
import { hostedNode } from './hosted-node.js';

const shared = sharedNode(['--test-commands']);

async function through(pipeline, options = {}) {
  const { client, db } = shared;
  const resumeAfter = await mark(client);
  await db.collection('items').insertMany([
    { _id: 1, city: 'Ávila', price: 2, card: { secret: true } },
    { _id: 2, city: 'Soria', price: 5 },
  ]);
  return replay(client, db, { resumeAfter, ...options }, pipeline);
}

describe('stages', () => {
  test('filter and reshape events, in order', async () => {
    const events = await through([
      { $addFields: { total: { $multiply: ['$fullDocument.price', 10] } } },
      { $match: { $expr: { $lt: ['$total', 30] } } },
      { $redact: { $cond: ['$secret', '$$PRUNE', '$$DESCEND'] } },
      { $unset: 'fullDocument.price' },
      { $project: { total: 1, fullDocument: 1 } },
      { $replaceRoot: { newRoot: { _id: '$_id', event: '$$ROOT' } } },
      { $replaceWith: '$event' },
    ]);
    expect(events).toEqual([{ _id: expect.anything(), total: 20, fullDocument: { _id: 1, city: 'Ávila' } }]);
  });

  test("the stream's collation reaches every field", async () => {
    const filter = { 'fullDocument.city': 'avila', operationType: 'INSERT', 'ns.coll': 'ITEMS' };
    expect(idsOf(await through([{ $match: filter }], { collation: { locale: 'es', strength: 1 } }))).toEqual([1]);
  });

  test('a filter after a stage sees what the stage made', async () => {
    expect(idsOf(await through([{ $set: { operationType: 'mine' } }, { $match: { operationType: 'mine' } }]))).toEqual([
      1, 2,
    ]);
  });

  test.each([
    [{ $group: { _id: null } }, 20],
    [{ $nonsense: 1 }, 40324],
    [{ $changeStream: {} }, 40602],
    [{ $changeStreamSplitLargeEvent: { a: 1 } }, 7182800],
    [{ $unset: '_id' }, 280],
  ])('%j fails with %i', async (stage, code) => {
    expect(await failureOf(through([stage]))).toMatchObject({ code });
  });
});

test('waiting streams and replays with filters on fields miss nothing that the filter passes', async () => {
  const { client, db } = shared;
  const items = await db.createCollection('items', { changeStreamPreAndPostImages: { enabled: true } });
  const values = [
    1,
    Long.ONE,
    Decimal128.fromString('1.0'),
    2,
    'a',
    'A',
    null,
    [2, 'a'],
    [[1]],
    [1, 1, 2],
    times(100, (at) => 100 - at),
    'a'.repeat(300),
    { b: 1 },
    [{ b: [1] }],
    { 0: 1 },
    [],
    [0, 50],
    7.5,
  ];
  const cases = [
    [{ 'fullDocument.k': 1 }],
    [{ 'fullDocument.k': { $in: ['a', 2] } }],
    [{ 'fullDocument.k': null }],
    [{ 'fullDocument.k': 'a'.repeat(300) }],
    [{ 'fullDocument.k.b': { $eq: 1 } }],
    [{ 'fullDocument.k.0': 1 }],
    [{ $and: [{ operationType: 'delete' }, { 'documentKey._id': 2 }] }],
    [{ $or: [{ 'fullDocument.k': 2 }, { operationType: 'delete' }] }],
    [{ 'fullDocument.k': { $gt: 1, $lt: 8 } }],
    [{ 'fullDocument.k': { $ne: 1 } }],
    [{ 'fullDocument.k': [] }],
    [{ 'fullDocument.k': { b: 1 } }],
    [{ 'fullDocument.k': /^a/ }],
    [{ 'fullDocument.k': { $exists: false } }],
    [{ 'fullDocument.k': { $elemMatch: { $gt: 40 } } }],
    [{ 'updateDescription.updatedFields.k': { $lte: 2 } }],
    [{ $or: [{ 'fullDocument.k': { $gt: 2 } }, { 'fullDocument.round': { $in: [5, 50, 150] } }] }],
    [{ 'fullDocument.k': 'a' }, { collation: { locale: 'en', strength: 2 } }],
    [{ 'fullDocument.k': 1 }, { fullDocument: 'whenAvailable' }],
  ].map(([filter, options]) => ({ options, pipeline: [{ $match: filter }], live: [] }));
  const resumeAfter = await mark(client);
  for (const { pipeline, options, live } of cases) {
    const stream = items.watch(pipeline, { resumeAfter, ...options }).on('change', (event) => live.push(event));
    onTestFinished(() => stream.close());
  }

  const random = seededRandom(3);
  for (let round = 0; round < 200; round++) {
    const [filter, k] = [{ _id: random(4) }, values[random(values.length)]];
    const kind = random(5);
    if (kind === 0) await items.deleteOne(filter);
    else if (kind < 3) await items.replaceOne(filter, { k, round }, { upsert: true });
    else await items.updateOne(filter, { $set: { k, round } }, { upsert: true });
  }
  for (const { pipeline, options, live } of cases) {
    // Under a double negation the filter is run on every event.
    const negatedTwice = [{ $match: { $nor: [{ $nor: [pipeline[0].$match] }] } }];
    const expected = await replay(client, items, { resumeAfter, ...options }, negatedTwice);
    expect(await replay(client, items, { resumeAfter, ...options }, pipeline)).toEqual(expected);
    expect(expected.length, JSON.stringify(pipeline)).toBeGreaterThan(0);
    await expect.poll(() => live).toEqual(expected);
  }
});

test('the fragments of an event agree even if its document goes between two of them', async () => {
  const items = shared.db.collection('items');
  await items.insertOne({ _id: 1 });
  const stream = await watchNow(items, [{ $changeStreamSplitLargeEvent: {} }], { fullDocument: 'updateLookup' });
  await items.updateOne({ _id: 1 }, { $set: { text: 'x'.repeat(9 * MiB) } });
  const first = await stream.next();
  await items.deleteOne({ _id: 1 });
  const [second, deletion] = await take(stream, 2);
  expect([first.splitEvent, second.splitEvent]).toEqual([
    { fragment: 1, of: 2 },
    { fragment: 2, of: 2 },
  ]);
  expect({ ...first, ...second }.fullDocument.text.length).toBe(9 * MiB);
  expect(deletion.operationType).toBe('delete');
});

describe('fail points', () => {
  const failOnce = (configureFailPoint, data) =>
    shared.db.admin().command({ configureFailPoint, mode: { times: 1 }, data });

  test.each([
    ['failCommand', { failCommands: ['getMore'], closeConnection: true }],
    ['failGetMoreAfterCursorCheckout', { errorCode: 91 }],
  ])('the driver resumes a stream after %s, losing nothing', async (name, data) => {
    const items = shared.db.collection('items');
    const stream = await watchNow(items, [], { batchSize: 1 });
    await items.insertMany(times(3, (_id) => ({ _id })));
    const first = await stream.next();
    const cursorBefore = stream.cursor;
    await failOnce(name, data);
    expect(idsOf([first, ...(await take(stream, 2))])).toEqual([0, 1, 2]);
    expect(stream.cursor).not.toBe(cursorBefore);
  });

  test('an error without the label ends a stream', async () => {
    const stream = await watchNow(shared.db.collection('items'));
    await failOnce('failGetMoreAfterCursorCheckout', { errorCode: 2 });
    expect(await failureOf(stream.next())).toMatchObject({ code: 2, errorLabels: [] });
  });

  test('a write whose concern fails is retried by the driver, and applied once', async () => {
    const items = shared.db.collection('items');
    await failOnce('failCommand', { failCommands: ['update'], writeConcernError: { code: 91, errmsg: 'stopping' } });
    await items.updateOne({ _id: 1 }, { $inc: { n: 1 } }, { upsert: true });
    expect(await items.findOne()).toEqual({ _id: 1, n: 1 });
  });

  test('are refused without --test-commands', async () => {
    const { client } = await hostedNode();
    const refusal = await failureOf(client.db('admin').command({ configureFailPoint: 'failCommand', mode: 'off' }));
    expect(refusal).toMatchObject({ code: 59, message: expect.stringContaining('--test-commands') });
  });
});
