import { BSON, Decimal128, Double, Long, Timestamp, UUID } from 'mongodb';
import { describe, expect, test } from 'vitest';
import { failureOf, idsOf, mark, operationsOf, replay, sharedNode, take, watchNow } from './harness.js';

const shared = sharedNode();
const COMMON = {
  _id: { _data: expect.stringMatching(/^82[0-9A-F]+$/) },
  clusterTime: expect.any(Timestamp),
  wallTime: expect.any(Date),
};
const IMAGES = { changeStreamPreAndPostImages: { enabled: true } };

describe('shapes', () => {
  test('each kind of write, and none for a write that changes nothing', async () => {
    const { client, db } = shared;
    const items = db.collection('items');
    const resumeAfter = await mark(client);
    await items.insertOne({ _id: 1, gone: true, tags: ['a'] });
    await items.updateOne({ _id: 1 }, { $set: { 'paid.by': 'card' }, $unset: { gone: 1 }, $push: { tags: 'b' } });
    await items.updateOne({ _id: 1 }, { $set: { 'paid.by': 'card' } });
    await items.replaceOne({ _id: 1 }, { n: 1 });
    await items.deleteOne({ _id: 1 });
    const base = { ...COMMON, ns: { db: db.databaseName, coll: 'items' }, documentKey: { _id: 1 } };
    const updateDescription = {
      updatedFields: { paid: { by: 'card' }, 'tags.1': 'b' },
      removedFields: ['gone'],
      truncatedArrays: [],
    };
    const events = await replay(client, items, { resumeAfter });
    expect(events).toEqual([
      { ...base, operationType: 'insert', fullDocument: { _id: 1, gone: true, tags: ['a'] } },
      { ...base, operationType: 'update', updateDescription },
      { ...base, operationType: 'replace', fullDocument: { _id: 1, n: 1 } },
      { ...base, operationType: 'delete' },
    ]);
    // Connectors read the time out of a token.
    for (const { _id, clusterTime } of events) {
      expect(BigInt(`0x${_id._data.slice(2, 18)}`)).toBe(clusterTime.toBigInt());
    }
  });

  test('a document keeps its bytes from insert to event', async () => {
    const { client, db } = shared;
    const resumeAfter = await mark(client);
    const document = new Map([
      ['_id', new Double(1)],
      ['2', Long.ONE],
      ['1', Decimal128.fromString('1.00')],
      ['z', new Double(-0)],
    ]);
    await db.command({ insert: 'items', documents: [document] });
    const event = await db
      .collection('items')
      .aggregate([{ $changeStream: { resumeAfter } }], { raw: true })
      .next();
    expect(Buffer.from(event).includes(BSON.serialize(document))).toBe(true);
  });

  test('showExpandedEvents adds changes of schema, the UUID and disambiguated paths', async () => {
    const { client, db } = shared;
    const resumeAfter = await mark(client);
    const items = await db.createCollection('items');
    await items.createIndex({ a: 1 });
    await db.command({ collMod: 'items', ...IMAGES });
    await items.dropIndex('a_1');
    await items.insertOne({ _id: 1, a: { 0: 1 } });
    await items.updateOne({ _id: 1 }, { $set: { 'a.0': 2 } });
    const [{ info }] = await db.listCollections({}, { nameOnly: false }).toArray();
    const indexes = [{ v: 2, key: { a: 1 }, name: 'a_1' }];
    const events = await replay(client, items, { resumeAfter, showExpandedEvents: true });
    expect(events).toMatchObject([
      { operationType: 'create', nsType: 'collection', operationDescription: { idIndex: { name: '_id_' } } },
      { operationType: 'createIndexes', operationDescription: { indexes } },
      {
        operationType: 'modify',
        operationDescription: IMAGES,
        stateBeforeChange: { collectionOptions: { uuid: expect.any(UUID) } },
      },
      { operationType: 'dropIndexes', operationDescription: { indexes } },
      { operationType: 'insert' },
      { operationType: 'update', updateDescription: { disambiguatedPaths: { 'a.0': ['a', '0'] } } },
    ]);
    for (const event of events) expect(event.collectionUUID).toEqual(info.uuid);
    expect(operationsOf(await replay(client, items, { resumeAfter }))).toEqual(['insert', 'update']);
  });
});

describe('scopes', () => {
  test('each ends at its own invalidate, and an event has one token in all', async () => {
    const { client, db } = shared;
    await db.collection('to').insertOne({ _id: 'displaced' });
    const resumeAfter = await mark(client);
    await db.collection('from').insertOne({ _id: 1 });
    await client.db('admin').collection('internal').insertOne({});
    await db.collection('from').rename('to', { dropTarget: true });
    await db.dropDatabase();
    await db.collection('from').insertOne({ _id: 2 });

    const all = await replay(client, client, { resumeAfter });
    expect(operationsOf(all)).toEqual(['insert', 'rename', 'drop', 'dropDatabase', 'insert']);
    const [insert, rename, drop, dropDatabase, later] = all;
    expect(rename).toMatchObject({ ns: { coll: 'from' }, to: { db: db.databaseName, coll: 'to' } });
    expect(dropDatabase.ns).toEqual({ db: db.databaseName });
    const invalidateOf = ({ clusterTime }) => ({ ...COMMON, operationType: 'invalidate', clusterTime });
    expect(await replay(client, db.collection('from'), { resumeAfter })).toEqual([
      insert,
      rename,
      invalidateOf(rename),
    ]);
    expect(await replay(client, db.collection('to'), { resumeAfter })).toEqual([rename, invalidateOf(rename)]);
    const ofDatabase = await replay(client, db, { resumeAfter });
    expect(ofDatabase).toEqual([insert, rename, drop, dropDatabase, invalidateOf(dropDatabase)]);

    const invalidate = ofDatabase.at(-1);
    expect(await replay(client, db, { resumeAfter: dropDatabase._id })).toEqual([invalidate]);
    expect(await replay(client, db, { startAfter: invalidate._id })).toEqual([later]);
    expect(await failureOf(replay(client, db, { resumeAfter: invalidate._id }))).toMatchObject({ code: 260 });
  });

  test('an invalidate that is filtered out still closes the cursor, with a token that crosses it', async () => {
    const { client, db } = shared;
    const items = await db.createCollection('items');
    const resumeAfter = await mark(client);
    await items.drop();
    await items.insertOne({ _id: 1 });
    const pipeline = [{ $changeStream: { resumeAfter } }, { $match: { operationType: 'insert' } }];
    const { cursor } = await db.command({ aggregate: 'items', pipeline, cursor: {} });
    expect(cursor).toMatchObject({ id: 0, firstBatch: [] });
    expect(idsOf(await replay(client, items, { startAfter: cursor.postBatchResumeToken }))).toEqual([1]);
  });

  test('a token from another scope or cluster, or no token at all, is refused', async () => {
    const { client, db } = shared;
    const start = await mark(client);
    await db.collection('items').insertOne({});
    const [{ _id, clusterTime }] = await replay(client, db, { resumeAfter: start });
    const codeOf = async (name, options) => (await failureOf(replay(client, db.collection(name), options))).code;
    expect(await codeOf('others', { resumeAfter: _id })).toBe(280);
    expect(
      await codeOf('items', {
        resumeAfter: { _data: `${_id._data.slice(0, 32)}${'0'.repeat(16)}${_id._data.slice(48)}` },
      }),
    ).toBe(280);
    expect(await codeOf('items', { resumeAfter: { _data: 'nonsense' } })).toBe(9);
    expect(await codeOf('items', { resumeAfter: {} })).toBe(40647);
    expect(await codeOf('items', { resumeAfter: _id, startAfter: _id })).toBe(50865);
    expect(await codeOf('items', { resumeAfter: _id, startAtOperationTime: clusterTime })).toBe(40674);
  });
});

describe('whole documents', () => {
  test('images are those of the write, and follow a rename', async () => {
    const { client, db } = shared;
    const items = await (await db.createCollection('old', IMAGES)).rename('items');
    const resumeAfter = await mark(client);
    await items.insertOne({ _id: 1, n: 1 });
    await items.updateOne({ _id: 1 }, { $inc: { n: 1 } });
    await items.replaceOne({ _id: 1 }, { n: 3 });
    await items.deleteOne({ _id: 1 });
    const events = await replay(client, items, {
      resumeAfter,
      fullDocument: 'required',
      fullDocumentBeforeChange: 'required',
    });
    expect(events.map((event) => `${event.fullDocumentBeforeChange?.n} > ${event.fullDocument?.n}`)).toEqual([
      'undefined > 1',
      '1 > 2',
      '2 > 3',
      '3 > undefined',
    ]);
  });

  test('small updates of a large document have whole images', async () => {
    const items = await shared.db.createCollection('items', IMAGES);
    const version = (n) => ({ _id: 1, before: 'a'.repeat(50_000), n, after: 'z'.repeat(50_000) });
    await items.insertOne(version(0));
    const stream = await watchNow(items, [], { fullDocument: 'required', fullDocumentBeforeChange: 'required' });
    await Promise.all([1, 2, 3].map(() => items.updateOne({ _id: 1 }, { $inc: { n: 1 } })));

    const images = (await take(stream, 3)).map((event) => [event.fullDocumentBeforeChange, event.fullDocument]);
    expect(images).toEqual([0, 1, 2].map((n) => [version(n), version(n + 1)]));
    expect(await items.findOne()).toEqual(version(3));
  });

  test('updateLookup reads the present document of each collection, or null', async () => {
    const { client, db } = shared;
    const collections = [await db.createCollection('kept', IMAGES), db.collection('deleted'), db.collection('dropped')];
    for (const items of collections) await items.insertOne({ _id: 1, n: 0 });
    const resumeAfter = await mark(client);
    for (const n of [1, 2]) for (const items of collections) await items.updateOne({ _id: 1 }, { $set: { n } });
    await collections[1].deleteOne({ _id: 1 });
    await collections[2].drop();
    const events = await replay(client, db, { resumeAfter, fullDocument: 'updateLookup' }, [
      { $match: { operationType: 'update' } },
    ]);
    expect(events.map((event) => event.fullDocument)).toEqual([
      { _id: 1, n: 2 },
      null,
      null,
      { _id: 1, n: 2 },
      null,
      null,
    ]);
  });
});
