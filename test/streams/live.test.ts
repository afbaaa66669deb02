import { describe, expect, test } from 'vitest';
import { failureOf, seededRandom, sharedNode, take, times, watchNow } from '../node/harness.js';
import { ack, inTransaction, LiveSet, read, stage } from './support.js';

const shared = sharedNode();
const IMAGES = { changeStreamPreAndPostImages: { enabled: true } };

const withImages = (name = 'orders', options = {}) => shared.db.createCollection(name, { ...IMAGES, ...options });
const brief = (events) =>
  events.map(({ live, operationType, documentKey }) => (live ? `${live} ${documentKey._id}` : operationType));
const usesOf = async (collection, name) =>
  (await collection.aggregate([{ $indexStats: {} }]).toArray()).find((index) => index.name === name).accesses.ops;

const byId = (documents) => [...documents].sort((a, b) => a._id - b._id);

test('gives the matches, and then how their set changes', async () => {
  const orders = await withImages();
  await orders.insertMany([
    { _id: 1, status: 'open' },
    { _id: 2, status: 'paid' },
  ]);
  const stream = orders.watch([stage({ live: { status: 'open' } })]);
  const first = await take(stream, 2);
  await orders.updateOne({ _id: 2 }, { $set: { note: 'unseen' } });
  await orders.updateOne({ _id: 2 }, { $set: { status: 'open' } });
  await orders.updateOne({ _id: 1 }, { $set: { total: 5 } });
  await orders.replaceOne({ _id: 1 }, { status: 'paid' });
  await orders.deleteOne({ _id: 1 });
  await orders.deleteOne({ _id: 2 });
  await orders.drop();
  const changes = await take(stream, 6);

  expect(brief([...first, ...changes])).toEqual([
    ...['enter 1', 'endOfSnapshot', 'enter 2', 'change 1', 'leave 1', 'leave 2', 'drop', 'invalidate'],
  ]);
  expect(changes[0].fullDocument).toEqual({ _id: 2, status: 'open', note: 'unseen' });
  expect(changes[1]).toMatchObject({ operationType: 'update', updateDescription: { updatedFields: { total: 5 } } });
  expect(changes[2]).not.toHaveProperty('fullDocument');
});

test('compares as `find` does, by the collation of the collection', async () => {
  const names = await withImages('names', { collation: { locale: 'en', strength: 2 } });
  await names.insertOne({ _id: 1, name: 'ADA' });
  const stream = names.watch([stage({ live: { name: 'ada' } })]);
  await take(stream, 2);
  await names.insertOne({ _id: 2, name: 'Ada' });
  expect(brief(await take(stream, 1))).toEqual(['enter 2']);
  await stream.close();
  const exact = await read(shared.client, names, [stage({ live: { name: 'Ada' } })], {
    collation: { locale: 'simple' },
  });
  expect(brief(exact)).toEqual(['enter 2', 'endOfSnapshot']);
});

test('works with a consumer and with later stages', async () => {
  const orders = await withImages();
  await orders.insertMany(times(4, (_id) => ({ _id, tenant: _id % 2, secret: 'x' })));
  const pipeline = [stage({ live: { tenant: 1 }, consumer: 'view' }), { $unset: 'fullDocument.secret' }];
  const [first] = await read(shared.client, orders, pipeline, {}, 1);
  expect(first.fullDocument).toEqual({ _id: 1, tenant: 1 });
  await ack(shared.client, 'view', first._id);
  await orders.deleteOne({ _id: 1 });
  expect(brief(await read(shared.client, orders, pipeline)).sort()).toEqual(['endOfSnapshot', 'enter 3', 'leave 1']);
});

describe('is refused', () => {
  const opening = (target, features, options = {}) => failureOf(target.watch([stage(features)], options).tryNext());

  test('without images, naming the command that turns them on', async () => {
    await shared.db.collection('plain').insertOne({});
    for (const target of [shared.db.collection('plain'), shared.db.collection('absent'), shared.db]) {
      expect((await opening(target, { live: {} })).message).toContain('tesela config set images on');
    }
  });

  test.for([
    [{ live: { $expr: { $lt: ['$due', '$$NOW'] } } }, '$$NOW'],
    [{ live: { $sampleRate: 0.5 } }, '$sampleRate'],
    [{ live: { a: { $nonsense: 1 } } }, '$nonsense'],
    [{ live: { $text: { $search: 'tile' } } }, '$text'],
    [{ live: {}, snapshot: false }, 'snapshot'],
    [{ live: 'open' }, 'wrong type'],
  ])('with %j', async ([features, message]) => {
    expect((await opening(await withImages(), features)).message).toContain(message);
  });

  test('with any token of another query', async () => {
    const orders = await withImages();
    await orders.insertMany(times(2, (_id) => ({ _id })));
    const stream = orders.watch([stage({ live: {} })]);
    const events = await take(stream, 3);
    await orders.deleteOne({ _id: 0 });
    events.push(...(await take(stream, 1)));
    await orders.createIndex({ a: 1 });
    expect(await stream.tryNext()).toBeNull();
    await stream.close();

    expect(brief(events)).toEqual(['enter 0', 'enter 1', 'endOfSnapshot', 'leave 0']);
    for (const resumeAfter of [...events.map(({ _id }) => _id), stream.resumeToken]) {
      const others = [
        opening(orders, { live: { a: 1 } }, { resumeAfter }),
        opening(orders, { live: {} }, { resumeAfter, collation: { locale: 'fr' } }),
      ];
      for (const failure of await Promise.all(others)) {
        expect(failure).toMatchObject({ code: 280, message: expect.stringContaining('another live query') });
      }
    }
  });

  test('with a consumer that has followed another query', async () => {
    const orders = await withImages();
    const [end] = await read(shared.client, orders, [stage({ live: { a: 1 }, consumer: 'ones' })]);
    await ack(shared.client, 'ones', end._id);
    expect((await opening(orders, { live: { a: 2 }, consumer: 'ones' })).code).toBe(280);
  });
});

test('trades tokens with a plain stream, to which they are only positions', async () => {
  const orders = await withImages();
  const [end] = await read(shared.client, orders, [stage({ live: { a: 1 } })]);
  await orders.insertMany(times(3, (a) => ({ _id: a, a })));
  const plain = await read(shared.client, orders, [], { resumeAfter: end._id });
  expect(brief(plain)).toEqual(['insert', 'insert', 'insert']);
  const live = await read(shared.client, orders, [stage({ live: { a: 2 } })], { resumeAfter: plain[0]._id });
  expect(brief(live)).toEqual(['enter 2']);
});

test('fails, and never guesses, at a change that was made with images off', async () => {
  const orders = await withImages();
  await orders.insertOne({ _id: 1, tenant: 1 });
  const stream = await watchNow(orders, [stage({ live: { tenant: 2 } })]);
  await shared.db.command({ collMod: 'orders', changeStreamPreAndPostImages: { enabled: false } });
  await orders.updateOne({ _id: 1 }, { $set: { tenant: 2 } });
  expect((await failureOf(stream.next())).code).toBe(47);
});

test.for([
  ['a live query', [stage({ live: { tenant: 3 } })]],
  ['a filtered snapshot', [stage({ snapshot: true, snapshotEnd: true }), { $match: { 'fullDocument.tenant': 3 } }]],
])('%s finds its documents through an index', async ([, pipeline]) => {
  const orders = await withImages();
  await orders.insertMany(times(5000, (_id) => ({ _id, tenant: _id % 4, rank: -_id })));
  await orders.createIndex({ tenant: 1, rank: 1 });
  const events = await read(shared.client, orders, pipeline);
  expect(events.map(({ documentKey }) => documentKey?._id)).toEqual([...times(1250, (at) => 4 * at + 3), undefined]);
  expect(Number(await usesOf(orders, 'tenant_1_rank_1'))).toBeGreaterThan(0);
});

const FILTERS = [
  {},
  { tenant: 1 },
  { tenant: { $in: [0, 2] }, tags: 'a' },
  { tags: { $in: ['a', 'b'] } },
  { n: { $gte: 3, $lt: 7 } },
  { $or: [{ tenant: 2 }, { n: 1 }, { _id: { $lt: 4 } }] },
  { _id: { $in: [3, 5, 8, 13] }, n: { $ne: 2 } },
  { _id: 7 },
  { tenant: null },
  { $expr: { $gt: ['$n', '$tenant'] } },
];

test.for(FILTERS.map((filter, seed) => [filter, seed + 1]))(
  '%j equals `find` through random writes and resumes',
  async ([filter, seed]) => {
    const random = seededRandom(seed * 7919);
    const orders = await withImages();
    await orders.createIndexes([{ key: { tenant: 1 } }, { key: { tags: 1 } }, { key: { n: -1 } }]);
    const fields = () => ({ tenant: random(3), n: random(10), tags: times(random(3), () => 'abc'[random(3)]) });
    await orders.insertMany(times(30, (_id) => ({ _id, ...fields() })));
    const writes = [
      (_id, options) => orders.replaceOne({ _id }, fields(), { upsert: true, ...options }),
      (_id, options) => orders.updateOne({ _id }, { $set: { tenant: random(3) } }, options),
      (_id, options) => orders.updateOne({ _id }, { $unset: { tenant: 1 }, $push: { tags: 'a' } }, options),
      (_id, options) => orders.updateMany({ n: _id % 10 }, { $set: { n: random(10) } }, options),
      (_id, options) => orders.deleteOne({ _id }, options),
    ];
    const write = (options) => writes[random(writes.length)](random(40), options);

    const of = 1 + (seed % 2);
    const sets = times(of, () => new LiveSet());
    const follow = async (index, count) => {
      const pipeline = [stage({ live: filter, partition: { index, of } })];
      const options = { resumeAfter: sets[index].token, batchSize: 1 + random(4) };
      for (const event of await read(shared.client, orders, pipeline, options, count)) sets[index].apply(event);
    };
    for (let round = 0; round < 25; round++) {
      await follow(random(of), 1 + random(4));
      await write();
      await inTransaction(shared.client, (session) => write({ session }).then(() => write({ session })));
    }
    for (let index = 0; index < of; index++) await follow(index, undefined);
    const mirrored = sets.flatMap(({ documents }) => [...documents.values()]);
    expect(byId(mirrored)).toEqual(byId(await orders.find(filter).toArray()));
  },
);
