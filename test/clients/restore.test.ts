import { Timestamp, UUID } from 'mongodb';
import { expect, test } from 'vitest';
import { sharedNode } from '../node/harness.js';

// The commands are those that mongorestore and mongoimport send.
const shared = sharedNode();

const EMPTY = new Timestamp({ t: 0, i: 0 });
const WIRED_TIGER = { wiredTiger: { configString: 'block_compressor=zstd' } };

test.for([true, false])('with bypassEmptyTsReplacement: %s, every kind of write decides alike', async (bypass) => {
  const { db, client } = shared;
  const option = { bypassEmptyTsReplacement: bypass };
  await db.command({ insert: 'c', documents: [{ _id: 1, ts: EMPTY }], ordered: false, ...option });
  await db.command({ update: 'c', updates: [{ q: { _id: 2 }, u: { ts: EMPTY }, upsert: true }], ...option });
  await db.command({ findAndModify: 'c', query: { _id: 3 }, update: { ts: EMPTY }, upsert: true, ...option });
  const [ops, nsInfo] = [[{ insert: 0, document: { _id: 4, ts: EMPTY } }], [{ ns: `${db.databaseName}.c` }]];
  await client.db('admin').command({ bulkWrite: 1, ops, nsInfo, ...option });

  const documents = await db.collection('c').find().toArray();
  expect(documents.map(({ ts }) => ts.equals(EMPTY))).toEqual([bypass, bypass, bypass, bypass]);
});

test('ignoreUnknownIndexOptions leaves out what MongoDB does not know, and nothing that it does', async () => {
  const create = (index, ignoreUnknownIndexOptions) =>
    shared.db.command({ createIndexes: 'c', indexes: [index], ignoreUnknownIndexOptions });
  const old = { key: { code: 1 }, name: 'code_1', unique: true, ns: 'shop.c', safe: true };

  await expect(create(old, false)).rejects.toMatchObject({ code: 197 });
  await create(old, true);
  const lacking = { key: { a: 1 }, name: 'a_1', columnstoreProjection: { a: 1 } };
  await expect(create(lacking, true)).rejects.toMatchObject({ code: 115 });
  expect((await shared.db.collection('c').indexes()).slice(1)).toEqual([
    { v: 2, key: { code: 1 }, name: 'code_1', unique: true },
  ]);
});

test("options that tune MongoDB's storage are accepted and not kept", async () => {
  const { db } = shared;
  const options = { storageEngine: WIRED_TIGER, indexOptionDefaults: { storageEngine: WIRED_TIGER } };
  await db.command({ create: 'c', ...options, idIndex: { v: 2, key: { _id: 1 }, name: '_id_', ns: 'shop.c' } });
  await db.command({ createIndexes: 'c', indexes: [{ key: { a: 1 }, name: 'a_1', storageEngine: WIRED_TIGER }] });

  expect(await db.collection('c').options()).toEqual({});
  expect((await db.collection('c').indexes())[1]).toEqual({ v: 2, key: { a: 1 }, name: 'a_1' });
  await expect(db.command({ create: 'd', storageEngine: 'fast' })).rejects.toMatchObject({ code: 14 });
});

test('applyOps makes a collection with the UUID that --preserveUUID gives, which no other may have', async () => {
  const { db, client } = shared;
  const ui = new UUID();
  const apply = (...entries) => client.db('admin').command({ applyOps: entries });
  const creation = (name, more = {}) => ({
    op: 'c',
    ns: `${db.databaseName}.$cmd`,
    o: { create: name, capped: true, size: 4096 },
    ui,
    ...more,
  });
  const outcomes = await Promise.allSettled([apply(creation('a')), apply(creation('b'))]);
  expect(outcomes.flatMap(({ reason }) => reason?.code ?? [])).toEqual([48]);
  const [{ name, options, info }, another] = await db.listCollections().toArray();
  expect([options.capped, info.uuid.toString(), another]).toEqual([true, ui.toString(), undefined]);

  expect(await apply(creation(name))).toMatchObject({ applied: 1 });
  await expect(apply(creation(name, { ui: new UUID() }))).rejects.toMatchObject({ code: 48 });
  await expect(apply(creation('c', { ui: 'text' }))).rejects.toMatchObject({ code: 2 });
  await expect(apply({ op: 'i', ns: `${db.databaseName}.c`, o: { _id: 1 } })).rejects.toMatchObject({ code: 115 });
  await db.dropCollection(name);
  await apply(creation('c'));
});
