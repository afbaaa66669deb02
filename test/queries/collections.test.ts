import { describe, expect, onTestFinished, test } from 'vitest';
import { begin, failureOf, mark, replay, sharedNode, times, together } from '../node/harness.js';

const shared = sharedNode();

const idsIn = async (collection, filter = {}, options = {}) =>
  (await collection.find(filter, options).toArray()).map(({ _id }) => _id);
const withIds = (...ids) => ids.map((_id) => ({ _id }));

describe('a capped collection', () => {
  const capped = (bounds) => shared.db.createCollection('log', { capped: true, size: 1e6, ...bounds });

  test('keeps the newest documents, in the order of insertion, and streams what it drops', async () => {
    const log = await capped({ max: 3 });
    await log.insertMany(withIds(5, 3, 9));
    const startAfter = await mark(shared.client);
    await log.updateOne({ _id: 3 }, { $set: { seen: true } });
    await log.insertOne({ _id: 1 });
    expect(await idsIn(log)).toEqual([3, 9, 1]);
    expect(await idsIn(log, {}, { sort: { $natural: -1 }, limit: 2 })).toEqual([1, 9]);
    expect(await idsIn(log, {}, { sort: { _id: 1 } })).toEqual([1, 3, 9]);
    const events = await replay(shared.client, log, { startAfter });
    expect(events.map((event) => `${event.operationType} ${event.documentKey._id}`)).toEqual([
      'update 3',
      'insert 1',
      'delete 5',
    ]);
    await log.bulkWrite([
      { deleteOne: { filter: {} } },
      { insertOne: { document: { _id: 3 } } },
      { deleteOne: { filter: {} } },
    ]);
    expect(await idsIn(log)).toEqual([1, 3]);
  });

  test('ends within its size, and full, after many writers', async () => {
    const log = await capped({ size: 1400 });
    await together(20, async (writer) => {
      for (const n of times(20, (at) => at)) await log.insertOne({ _id: 100 * n + writer });
    });
    const documentBytes = 14;
    expect(await log.countDocuments()).toBe(1400 / documentBytes);
    await shared.db.command({ collMod: 'log', cappedMax: 1 });
    await log.insertOne({ _id: 'last' });
    expect(await idsIn(log)).toEqual(['last']);
  });

  test('can be tailed, until the reader is overrun', async () => {
    const log = await capped({ max: 3 });
    await log.insertMany(withIds(2, 1));
    const cursor = log.find({ _id: { $ne: 1 } }, { tailable: true, awaitData: true, maxAwaitTimeMS: 50 });
    onTestFinished(() => cursor.close());
    expect([await cursor.next(), await cursor.tryNext()]).toEqual([{ _id: 2 }, null]);
    const [next] = await Promise.all([cursor.next(), log.insertOne({ _id: 0 })]);
    expect(next).toEqual({ _id: 0 });
    await log.insertMany(withIds(5, 6, 7, 8));
    expect(await failureOf(cursor.next())).toMatchObject({ code: 136 });
  });

  test('takes no write from a transaction', async () => {
    const log = await capped({});
    expect(await failureOf(log.insertOne({}, { session: begin(shared.client) }))).toMatchObject({ code: 263 });
  });
});

describe('a unique index with a collation', () => {
  const collation = { locale: 'en', strength: 2 };

  async function users() {
    const collection = shared.db.collection('users');
    await collection.createIndex({ name: 1 }, { unique: true, collation });
    return collection;
  }

  test('tells accents apart and not case, in a batch, an update, an array and a transaction', async () => {
    const collection = await users();
    const names = ['René', 'Rene', 'RENÉ', ['x', 'X', 'rene'], 'Rène'].map((name, _id) => ({ _id, name }));
    const { writeErrors } = await failureOf(collection.insertMany(names, { ordered: false }));
    expect(writeErrors.map(({ index }) => index)).toEqual([2, 3]);
    await collection.updateOne({ _id: 0 }, { $set: { name: 'RENÉ' } });
    expect(await failureOf(collection.updateOne({ _id: 0 }, { $set: { name: 'rène' } }))).toMatchObject({
      code: 11000,
      keyValue: { name: 'rène' },
    });
    const session = begin(shared.client);
    await collection.deleteOne({ _id: 1 }, { session });
    await collection.insertOne({ _id: 5, name: 'RENE' }, { session });
    await session.commitTransaction();
    expect(await idsIn(collection, { name: 'rene' }, { collation })).toEqual([5]);
  });

  test('lets exactly one of many racing spellings in', async () => {
    const collection = await users();
    const spellings = ['ana', 'ANA', 'Ana', 'aná', 'ANÁ'];
    await Promise.allSettled(
      times(200, (at) => collection.insertOne({ name: `${spellings[at % 5]}${Math.floor(at / 20)}` })),
    );
    expect(await collection.countDocuments()).toBe(20);
  });

  test('is not built over duplicates', async () => {
    await shared.db.collection('users').insertMany(['é', 'e', 'É'].map((name) => ({ name })));
    expect(await failureOf(users())).toMatchObject({ code: 11000 });
    await shared.db.collection('users').deleteOne({ name: 'É' });
    expect(await (await users()).indexes()).toHaveLength(2);
  });

  test('guards the _id of a collection with that default, and cannot be dropped', async () => {
    const collection = await shared.db.createCollection('users', { collation });
    await collection.insertMany(withIds('a', 'á', { k: 'b' }));
    await collection.dropIndexes();
    for (const _id of ['A', { k: 'B' }]) {
      expect(await failureOf(collection.insertOne({ _id }))).toMatchObject({ code: 11000 });
    }
    await collection.updateOne({ _id: 'A' }, { $set: { n: 1 } }, { upsert: true });
    expect(await idsIn(collection, { n: 1 })).toEqual(['a']);
    expect(await collection.indexes()).toMatchObject([{ name: '_id_', collation }]);
  });
});

test('an index becomes unique once it is prepared and its duplicates are gone', async () => {
  const collection = shared.db.collection('c');
  const modify = (change) => shared.db.command({ collMod: 'c', index: { name: 'k_1', ...change } });
  await collection.insertMany([1, 2, 3].map((_id) => ({ _id, k: 'same' })));
  await collection.createIndex({ k: 1 });
  expect(await failureOf(modify({ unique: true }))).toMatchObject({ code: 72 });
  await modify({ prepareUnique: true });
  const swap = collection.bulkWrite([
    { deleteOne: { filter: { _id: 3 } } },
    { insertOne: { document: { k: 'same' } } },
  ]);
  expect(await failureOf(swap)).toMatchObject({ code: 11000 });
  expect(await failureOf(modify({ unique: true }))).toMatchObject({ code: 359, violations: [{ ids: [1, 2] }] });
  await collection.updateOne({ _id: 2 }, { $set: { k: 'other' } });
  expect(await modify({ unique: true })).toMatchObject({ unique_new: true });
  expect((await collection.indexes())[1]).toEqual({ v: 2, key: { k: 1 }, name: 'k_1', unique: true });
});

test('a failed validation says which rules were broken, and by which values', async () => {
  const $jsonSchema = {
    required: ['name'],
    properties: { tags: { description: 'words', items: { bsonType: 'string' } } },
  };
  const collection = await shared.db.createCollection('c', { validator: { $jsonSchema, age: { $gte: 0, $lt: 200 } } });
  const { errInfo } = await failureOf(collection.insertOne({ _id: 1, tags: ['a', 2], age: 300 }));
  const [schema, age] = errInfo.details.clausesNotSatisfied;
  expect(age).toEqual({
    index: 2,
    details: {
      operatorName: '$lt',
      specifiedAs: { age: { $lt: 200 } },
      reason: 'comparison failed',
      consideredValue: 300,
    },
  });
  const item = { operatorName: 'items', itemIndex: 1, details: [{ consideredValue: 2, consideredType: 'int' }] };
  expect(schema.details.schemaRulesNotSatisfied).toMatchObject([
    { propertiesNotSatisfied: [{ propertyName: 'tags', description: 'words', details: [item] }] },
    { operatorName: 'required', missingProperties: ['name'] },
  ]);
  const huge = await failureOf(collection.insertOne({ _id: 2, name: '', age: 'x'.repeat(2 ** 21) }));
  expect(huge.errInfo).toEqual({ failingDocumentId: 2 });
});

test('a validator and a view read the time at which they are used', async () => {
  const $expr = { $lte: ['$at', '$$NOW'] };
  const collection = await shared.db.createCollection('c', { validator: { $expr } });
  const view = await shared.db.createCollection('v', { viewOn: 'c', pipeline: [{ $match: { $expr } }] });
  const future = { _id: 2, at: new Date('2999-01-01') };
  await collection.insertOne({ _id: 1, at: new Date(0) });
  expect(await failureOf(collection.insertOne(future))).toMatchObject({ code: 121 });
  await collection.insertOne(future, { bypassDocumentValidation: true });
  expect(await idsIn(view)).toEqual([1]);
});

test('a view cannot read itself, write, or change its collation', async () => {
  const { db } = shared;
  const view = await db.createCollection('a', { viewOn: 'b', pipeline: [] });
  const attempts = [
    db.createCollection('b', { viewOn: 'c', pipeline: [{ $unionWith: 'a' }] }),
    db.command({ collMod: 'a', viewOn: 'a', pipeline: [] }),
    db.createCollection('d', { viewOn: 'c', pipeline: [{ $out: 'e' }] }),
    view.findOne({}, { collation: { locale: 'fr' } }),
    view.insertOne({}),
  ];
  expect((await Promise.all(attempts.map(failureOf))).map(({ code }) => code)).toEqual([5, 5, 167, 167, 166]);
});

test.for([
  [{ mapReduce: 'c', map: '', reduce: '' }, 'mapReduce'],
  [{ find: 'c', filter: { $where: 'true' } }, '$where'],
  [{ aggregate: 'c', pipeline: [{ $set: { a: { $function: {} } } }], cursor: {} }, '$function'],
  [{ aggregate: 'c', pipeline: [{ $search: {} }], cursor: {} }, '$search'],
  [{ createIndexes: 'c', indexes: [{ key: { a: 'text' }, name: 'a', textIndexVersion: 2 }] }, 'textIndexVersion 2'],
  [{ createSearchIndexes: 'c', indexes: [] }, 'search indexes'],
  [{ create: 'c', timeseries: { timeField: 't' } }, 'timeseries'],
  [{ create: 'c', encryptedFields: { fields: [] } }, 'encryptedFields'],
  [{ find: 'oplog.rs', tailable: true }, 'oplog', 'local'],
])('%j is refused by name', async ([command, name, database = 'refusals']) => {
  const refusal = await failureOf(shared.client.db(database).command(command));
  expect(refusal).toMatchObject({ code: 115, message: expect.stringContaining(name) });
});

test.for([
  { locale: 'da', strength: 2 },
  { locale: 'mt', strength: 1 },
  { locale: 'fr_CA', strength: 1 },
])("a collection takes %j, though its language's default then has no effect", async (collation) => {
  const customers = await shared.db.createCollection('customers', { collation });
  await customers.createIndex({ name: 1 }, { unique: true });
  await customers.insertOne({ name: 'Bo' });
  await expect(customers.insertOne({ name: 'BO' })).rejects.toMatchObject({ code: 11000 });
  await shared.db.createCollection('copy', await customers.options());
});
