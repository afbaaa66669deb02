import { beforeAll, expect, test } from 'vitest';
import { sharedNode, times } from '../node/harness.js';

const shared = sharedNode();
let db;
let orders;

beforeAll(async () => {
  db = shared.client.db('shop');
  orders = db.collection('orders');
  await orders.insertMany(
    times(3000, (_id) => ({ _id, open: true, user: _id % 1000, at: -_id, tags: [_id % 7, 'all'], ref: _id >> 1 })),
  );
  await orders.createIndexes([{ open: 1 }, { user: 1 }, { tags: 1, at: 1 }].map((key) => ({ key })));
});

const outline = ({ stage, indexName, inputStage, inputStages = inputStage ? [inputStage] : [] }) =>
  stage === 'IXSCAN' ? indexName : `${stage}${inputStages.length > 0 ? `(${inputStages.map(outline).join(' ')})` : ''}`;

async function explain(command) {
  const reply = await db.command({ explain: command, verbosity: 'executionStats' });
  const { queryPlanner, executionStats } = reply.stages?.[0].$cursor ?? reply;
  return [outline(queryPlanner.winningPlan), executionStats.totalDocsExamined, executionStats.nReturned];
}

// A row is a query, its plan, how many documents it reads and how many it returns.
test.for([
  [{ filter: { ref: 4 } }, 'COLLSCAN', 3000, 2],
  [{ filter: { _id: 4 } }, 'EXPRESS_IXSCAN', 1, 1],
  [{ filter: { user: { $in: [1, 2] } } }, 'FETCH(user_1)', 6, 6],
  [{ filter: { open: true, user: 5 } }, 'FETCH(user_1)', 3, 3],
  [{ filter: { open: true, user: { $gt: 997 } }, sort: { at: 1 } }, 'SORT(FETCH(user_1))', 6, 6],
  [{ filter: { open: false, user: { $gt: 1 } } }, 'FETCH(open_1)', 0, 0],
  [{ filter: { $or: [{ user: 5 }, { _id: { $in: [5, 6] } }] } }, 'FETCH(OR(user_1 _id_))', 5, 4],
  [{ filter: { $or: [{ user: 5 }, { ref: 4 }] } }, 'COLLSCAN', 3000, 5],
  [{ filter: { tags: 'all', at: { $gt: -20, $lt: -10 } } }, 'FETCH(tags_1_at_1)', 9, 9],
  [{ filter: { tags: 3 }, sort: { at: -1 }, skip: 1, limit: 4 }, 'LIMIT(SKIP(FETCH(tags_1_at_1)))', 5, 4],
  [{ filter: { open: { $ne: true } } }, 'FETCH(open_1)', 0, 0],
  [{ filter: { open: { $ne: false } }, limit: 1 }, 'LIMIT(COLLSCAN)', 1, 1],
  [
    { filter: { $expr: { $gte: ['$_id', { $literal: 2000 }] } }, sort: { _id: 1 }, limit: 9 },
    'LIMIT(FETCH(_id_))',
    9,
    9,
  ],
  [{ filter: { $expr: { $eq: ['$$who', '$user'] } }, let: { who: 5 } }, 'FETCH(user_1)', 3, 3],
  [{ filter: { $expr: { $or: [{ $eq: ['$user', 5] }, { $eq: [6, '$user'] }] } } }, 'FETCH(user_1)', 6, 6],
  [{ filter: { $expr: { $or: [{ $eq: ['$user', 5] }, { $eq: ['$_id', 6] }] } } }, 'FETCH(OR(user_1 _id_))', 4, 4],
  [{ filter: { $expr: { $in: ['$_id', [{ $literal: 5 }, 6]] } } }, 'FETCH(_id_)', 2, 2],
  [{ filter: { user: 5 }, hint: 'open_1' }, 'FETCH(open_1)', 3000, 3],
])('%j', async ([query, ...expected]) => {
  expect(await explain({ find: 'orders', ...query })).toEqual(expected);
  const { filter, ...options } = query;
  const scanned = await orders.find(filter, { ...options, hint: { $natural: 1 } }).toArray();
  const found = await orders.find(filter, options).toArray();
  expect(query.sort ? found : found.sort((a, b) => a._id - b._id)).toEqual(scanned);
});

test('an index gives ranges and orders of strings under its collation, and under another only of the rest', async () => {
  const notes = await db.createCollection('notes', { collation: { locale: 'en' } });
  await notes.insertMany(times(50, (_id) => ({ _id, by: 'ana', at: -_id })));
  await notes.createIndex({ by: 1, at: -1 });
  const latest = { find: 'notes', filter: { by: 'ana' }, sort: { at: -1 }, limit: 2 };
  const binary = { ...latest, collation: { locale: 'simple' } };
  expect(await explain(binary)).toEqual(['LIMIT(FETCH(by_1_at_-1))', 2, 2]);

  await notes.insertMany(['a', 'B'].map((at) => ({ _id: at, by: 'ana', at })));
  const range = { find: 'notes', filter: { by: 'ana', at: { $gt: 'A' } } };
  expect(await explain(latest)).toEqual(['LIMIT(FETCH(by_1_at_-1))', 2, 2]);
  expect(await explain(range)).toEqual(['FETCH(by_1_at_-1)', 1, 1]);
  expect(await explain(binary)).toEqual(['LIMIT(SORT(FETCH(by_1_at_-1)))', 52, 2]);
  const found = async (query) => (await db.command(query)).cursor.firstBatch.map(({ at }) => at).join('');
  const byId = { find: 'notes', sort: { _id: -1 }, limit: 2 };
  expect(await Promise.all([latest, byId, range, binary].map(found))).toEqual(['Ba', 'Ba', 'B', 'aB']);
});

test('indexes follow an update of their fields, of a parent or of a partial filter', async () => {
  const items = db.collection('items');
  await items.createIndexes([
    { key: { 'size.$**': 1 }, name: 'wild' },
    { key: { 'size.h': 1 }, name: 'live', partialFilterExpression: { live: true } },
  ]);
  await items.insertOne({ _id: 1, size: { h: [1, 2, 3, 4, 5, 6, 7, 8] } });
  const updates = [
    [{ $set: { live: true } }, 8, 1],
    [{ $set: { note: '' } }, 8, 1],
    [[{ $set: { 'size.h': { $slice: ['$size.h', 7] } } }], 8, 0],
    [{ $set: { size: { h: 9 } } }, 9, 1],
    [{ $unset: { 'size.h': '' } }, 9, 0],
  ];
  for (const [update, height, count] of updates) {
    await items.updateOne({ _id: 1 }, update);
    for (const hint of ['wild', 'live']) {
      expect(await explain({ find: 'items', filter: { 'size.h': height }, hint })).toEqual([
        `FETCH(${hint})`,
        count,
        count,
      ]);
    }
  }
});

test('a join that is unwound may find more than a document can hold', async () => {
  const parts = shared.db.collection('parts');
  await parts.insertMany(times(70, (_id) => ({ _id, of: 0, bytes: Buffer.alloc(2 ** 20) })));
  const join = [
    { $match: { _id: { $lt: 2 } } },
    { $lookup: { from: 'parts', localField: '_id', foreignField: 'of', as: 'part' } },
  ];
  const counted = (stages) => parts.aggregate([...join, ...stages, { $count: 'n' }]).toArray();
  expect(await counted([{ $unwind: { path: '$part', preserveNullAndEmptyArrays: true } }])).toEqual([{ n: 71 }]);
  await expect(counted([])).rejects.toMatchObject({ code: 4568 });
});

test('every command that searches is explained, and none of them writes', async () => {
  const query = { user: 5 };
  await db.createCollection('brief', { viewOn: 'orders', pipeline: [{ $project: { user: 1 } }] });
  const plans = await Promise.all(
    [
      { count: 'orders', query },
      { distinct: 'orders', key: 'ref', query },
      { update: 'orders', updates: [{ q: query, u: { $set: { user: 0 } }, multi: true }] },
      { delete: 'orders', deletes: [{ q: query, limit: 0 }] },
      { findAndModify: 'orders', query, remove: true },
      { aggregate: 'orders', pipeline: [{ $unwind: '$tags' }, { $match: query }, { $out: 'orders' }], cursor: {} },
      { find: 'brief', filter: query },
    ].map(explain),
  );
  expect(plans.map(([plan]) => plan)).toEqual([
    'COUNT(FETCH(user_1))',
    'FETCH(user_1)',
    'UPDATE(FETCH(user_1))',
    'DELETE(FETCH(user_1))',
    'DELETE(LIMIT(FETCH(user_1)))',
    'FETCH(user_1)',
    'FETCH(user_1)',
  ]);
  expect([await orders.countDocuments(query), await orders.countDocuments()]).toEqual([3, 3000]);
});

test('a join finds the same partners through its own table as by a scan', async () => {
  const values = [1, 1.5, 'a', 'A', 'á', null, [], [1, 'a'], [[1]], { x: 'a' }, [{ x: 1 }, {}], /a/];
  const things = shared.db.collection('things');
  await things.insertMany([...values.map((v, _id) => ({ _id, v })), { _id: 99 }]);
  for (const [foreignField, collation] of [['v'], ['v.x'], ['v.0'], ['v', { locale: 'en', strength: 2 }]]) {
    const $lookup = { from: 'things', localField: 'v', foreignField, as: 'with' };
    const join = (filter) => things.aggregate([{ $match: filter }, { $lookup }], { collation }).toArray();
    // The first document of a join scans, so one at a time they all do.
    const scanned = await Promise.all([...values.keys(), 99].map((_id) => join({ _id })));
    expect(await join({})).toEqual(scanned.flat());
  }
});

test('a count from an index alone sees the writes of its transaction, and counts an array once', async () => {
  const scores = db.collection('scores');
  await scores.createIndex({ n: 1 });
  await scores.insertMany([...times(300, (_id) => ({ _id, n: _id })), { n: Number.NaN }, { n: null }, { n: '7' }]);
  const counts = async (options) => [
    await scores.countDocuments({ n: { $gte: 10, $lt: 210 } }, options),
    await scores.countDocuments({ n: { $lt: 10 } }, options),
    await scores.countDocuments({ n: { $gte: 10 } }, { ...options, skip: 280, limit: 20 }),
  ];
  expect(await counts()).toEqual([200, 10, 10]);
  await shared.client.withSession(async (session) => {
    session.startTransaction();
    await scores.updateOne({ _id: 10 }, { $set: { n: 5 } }, { session });
    await scores.deleteOne({ _id: 11 }, { session });
    expect(await counts({ session })).toEqual([198, 11, 8]);
    await session.abortTransaction();
  });
  await scores.insertOne({ n: [20, 21, 5] });
  expect(await counts()).toEqual([201, 11, 11]);
});

test('a join gives a repeated value the same partners each time', async () => {
  await db.collection('users').insertMany(times(999, (_id) => ({ _id, name: `user ${_id}` })));
  const pipeline = [{ $lookup: { from: 'users', localField: 'user', foreignField: '_id', as: 'who' } }];
  const joined = await orders.aggregate(pipeline).toArray();
  expect(joined.map(({ who }) => who)).toEqual(
    times(3000, (at) => (at % 1000 < 999 ? [{ _id: at % 1000, name: `user ${at % 1000}` }] : [])),
  );
  expect(await orders.aggregate([...pipeline, { $unwind: '$who' }, { $count: 'n' }]).next()).toEqual({ n: 2997 });
});
