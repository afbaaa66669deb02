import { describe, expect, test, vi } from 'vitest';
import {
  begin,
  crashAndRestart,
  failureOf,
  mark,
  operationsOf,
  ownNode,
  replay,
  sharedNode,
  times,
} from '../node/harness.js';

const shared = sharedNode(['--test-commands']);

const all = (collection) => collection.find().toArray();
const run = (collection, pipeline, options = {}) => collection.aggregate(pipeline, options).toArray();
const namesIn = async (db) => (await db.listCollections().toArray()).map(({ name }) => name);

async function filled(name, documents) {
  const collection = shared.db.collection(name);
  await collection.insertMany(documents);
  return collection;
}

/** Gives its first batches at once, and then a hundred million documents. */
const ENDLESS = [
  { $project: { _id: 0, a: { $range: [0, 99_999] } } },
  { $unwind: '$a' },
  { $project: { b: { $range: [0, 999] } } },
  { $unwind: '$b' },
];

test('maxTimeMS covers all the batches of a cursor', async () => {
  const source = await filled('source', [{}]);
  const cursor = source.aggregate([...ENDLESS, { $match: { b: 0 } }], { maxTimeMS: 500, batchSize: 0 });
  expect(await failureOf(cursor.toArray())).toMatchObject({ code: 50 });
});

describe('$out', () => {
  test('shows a reader all of the old documents or all of the new', async () => {
    const source = await filled(
      'source',
      times(5000, (_id) => ({ _id, age: 'new' })),
    );
    const target = await filled(
      'target',
      times(10, (_id) => ({ _id, age: 'old' })),
    );
    const seen = new Set();
    let isDone = false;
    const writing = run(source, [{ $out: 'target' }]).finally(() => (isDone = true));
    const look = async () => seen.add(JSON.stringify(await run(target, [{ $sortByCount: '$age' }])));
    while (!isDone) await look();
    await writing;
    await look();
    seen.delete('[{"_id":"old","count":10}]');
    expect([...seen]).toEqual(['[{"_id":"new","count":5000}]']);
  });

  test("keeps its target's options and indexes, and on a failure its documents", async () => {
    const { db } = shared;
    const source = await filled('source', [
      { _id: 1, k: 1 },
      { _id: 2, k: 1 },
    ]);
    const target = await db.createCollection('target', { validator: { k: { $gt: 0 } } });
    await target.createIndex({ k: 1 }, { unique: true });
    await target.insertOne({ _id: 9, k: 9 });
    expect(await failureOf(run(source, [{ $out: 'target' }]))).toMatchObject({ code: 11000 });
    const negative = [{ $set: { k: { $multiply: ['$_id', -1] } } }, { $out: 'target' }];
    expect(await failureOf(run(source, negative))).toMatchObject({ code: 121 });
    expect([await all(target), await namesIn(db)]).toEqual([[{ _id: 9, k: 9 }], ['source', 'target']]);

    await run(source, negative, { bypassDocumentValidation: true });
    expect(await target.find({ k: -2 }, { hint: 'k_1' }).toArray()).toEqual([{ _id: 2, k: -2 }]);
    expect(await target.options()).toEqual({ validator: { k: { $gt: 0 } } });
  });

  test("renames over its target, which ends that target's streams", async () => {
    const source = await filled('source', [{ _id: 1 }]);
    const target = await filled('target', [{ _id: 2 }]);
    const startAfter = await mark(shared.client);
    await run(source, [{ $out: 'target' }]);
    expect(operationsOf(await replay(shared.client, target, { startAfter }))).toEqual(['rename', 'invalidate']);
    expect(operationsOf(await replay(shared.client, shared.db, { startAfter }))).toEqual(['insert', 'rename']);
  });

  test('leaves nothing behind when it runs out of time', async () => {
    const source = await filled('source', [{}]);
    expect(await failureOf(run(source, [...ENDLESS, { $out: 'target' }], { maxTimeMS: 200 }))).toMatchObject({
      code: 50,
    });
    expect(await namesIn(shared.db)).toEqual(['source']);
  });

  test('leaves nothing behind when its node crashes', async () => {
    const node = await ownNode().start();
    const db = (await node.connect()).db('db');
    await db.collection('source').insertOne({});
    const writing = failureOf(run(db.collection('source'), [...ENDLESS, { $match: { b: -1 } }, { $out: 'target' }]));
    await vi.waitFor(async () => expect(await namesIn(db)).toHaveLength(2), 20_000);
    await crashAndRestart(node);
    await writing;
    const restarted = (await node.connect()).db('db');
    await vi.waitFor(async () => expect(await namesIn(restarted)).toEqual(['source']), 30_000);
  });
});

describe('$merge', () => {
  test("on _id, it matches by the target's collation and not the pipeline's", async () => {
    const caseless = await shared.db.createCollection('caseless', { collation: { locale: 'en', strength: 2 } });
    const binary = shared.db.collection('binary');
    await caseless.insertOne({ _id: 'a' });
    await binary.insertOne({ _id: 'A' });

    await binary.aggregate([{ $merge: { into: 'caseless', whenMatched: 'keepExisting' } }]).toArray();
    await caseless.aggregate([{ $merge: 'binary' }]).toArray();
    expect(await caseless.distinct('_id')).toEqual(['a']);
    expect(await binary.distinct('_id')).toEqual(['A', 'a']);
  });

  const [kept, added] = [
    { _id: 1, n: 1, old: true },
    { _id: 2, n: 20 },
  ];

  test.for([
    [{}, [{ ...kept, n: 10 }, added], ['update', 'insert']],
    [{ whenMatched: 'replace', whenNotMatched: 'discard' }, [{ _id: 1, n: 10 }], ['replace']],
    [{ whenMatched: 'keepExisting' }, [kept, added], ['insert']],
    [
      { whenMatched: [{ $set: { n: { $add: ['$n', '$$new.n', '$$bonus'] } } }] },
      [{ ...kept, n: 111 }, added],
      ['update', 'insert'],
    ],
  ])('with %j', async ([modes, documents, operations]) => {
    const source = await filled('source', [{ _id: 1, n: 10 }, added]);
    const target = await filled('target', [kept]);
    const startAfter = await mark(shared.client);
    await run(source, [{ $merge: { into: 'target', ...modes } }], { let: { bonus: 100 } });
    expect(await all(target)).toEqual(documents);
    expect(operationsOf(await replay(shared.client, target, { startAfter }))).toEqual(operations);
  });

  test.for([
    [{ whenMatched: 'fail' }, 11000],
    [{ whenNotMatched: 'fail' }, 13113],
    [{ on: 'n' }, 51183],
    [{ whenMatched: 'fail', whenNotMatched: 'fail' }, 51181],
  ])('with %j fails with %i', async ([modes, code]) => {
    const source = await filled('source', [{ _id: 1 }, added]);
    await filled('target', [kept]);
    expect(await failureOf(run(source, [{ $merge: { into: 'target', ...modes } }]))).toMatchObject({ code });
  });

  test('into its own source does not read what it wrote', async () => {
    const source = await filled(
      'source',
      times(3000, (_id) => ({ _id })),
    );
    await run(source, [{ $set: { _id: { $add: ['$_id', 3000] } } }, { $merge: 'source' }]);
    expect(await source.countDocuments()).toBe(6000);
  });
});

describe('bulkWrite', () => {
  const inDb = (models) =>
    models.map(([collection, name, rest]) => ({ namespace: `${shared.db.databaseName}.${collection}`, name, ...rest }));
  const MIXED = [
    ['a', 'insertOne', { document: { _id: 1 } }],
    ['b', 'updateOne', { filter: { _id: 7 }, update: { $inc: { n: 1 } }, upsert: true }],
    ['a', 'insertOne', { document: { _id: 1 } }],
    ['many', 'updateMany', { filter: {}, update: { $set: { n: 0 } } }],
    ['many', 'deleteOne', { filter: {} }],
  ];

  test('reports on each operation, across collections and commits', async () => {
    await filled(
      'many',
      times(2500, (n) => ({ n })),
    );
    const { writeErrors, partialResult } = await failureOf(
      shared.client.bulkWrite(inDb(MIXED), { ordered: false, verboseResults: true }),
    );
    expect([...writeErrors].map(([at, { code }]) => [at, code])).toEqual([[2, 11000]]);
    expect(partialResult).toMatchObject({
      insertedCount: 1,
      upsertedCount: 1,
      matchedCount: 2500,
      modifiedCount: 2499,
      deletedCount: 1,
    });
    expect(partialResult.updateResults.get(1)).toMatchObject({ upsertedId: 7 });
    expect(partialResult.updateResults.get(3)).toMatchObject({ matchedCount: 2500, modifiedCount: 2499 });
  });

  test('applies once when it is retried', async () => {
    const data = { failCommands: ['bulkWrite'], writeConcernError: { code: 91, errmsg: 'stopping' } };
    await shared.client.db('admin').command({ configureFailPoint: 'failCommand', mode: { times: 1 }, data });
    expect(await shared.client.bulkWrite(inDb(MIXED.slice(0, 2)))).toMatchObject({
      insertedCount: 1,
      upsertedCount: 1,
    });
    expect(await all(shared.db.collection('b'))).toEqual([{ _id: 7, n: 1 }]);
  });

  test('aborts its transaction at an error', async () => {
    const session = begin(shared.client);
    await failureOf(shared.client.bulkWrite(inDb(MIXED), { session }));
    expect(await failureOf(session.commitTransaction())).toMatchObject({ code: 251 });
    expect(await namesIn(shared.db)).toEqual([]);
  });
});
