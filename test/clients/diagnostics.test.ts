import { createHash } from 'node:crypto';
import { BSON, MaxKey, MinKey, MongoClient, Timestamp } from 'mongodb';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Cursors } from '../../src/daemon/requests/running/cursors.js';
import { failureOf, mark, sharedNode, times, watchNow } from '../node/harness.js';
import { int32, message, OP_QUERY, RawClient } from '../node/raw-client.js';

const shared = sharedNode();

const admin = () => shared.client.db('admin');
const DOCUMENTS = [
  { _id: 1, a: 1 },
  { _id: 2, a: 2, b: 'x' },
  { _id: 3, a: 3 },
];

async function load() {
  const collection = shared.db.collection('c');
  await collection.insertMany(DOCUMENTS.toReversed());
  return collection;
}

async function connect(query, options) {
  const client = await MongoClient.connect(`${shared.node.uri}/?${query}`, options);
  onTestFinished(() => client.close());
  return client;
}

describe('counters', () => {
  test('serverStatus counts every statement of a batch, every error and every byte', async () => {
    const collection = await load();
    const status = () => admin().command({ serverStatus: 1 });
    const before = await status();
    const ops = [
      { insertOne: { document: { _id: 1 } } },
      { insertOne: { document: { _id: 9, text: 'x'.repeat(100_000) } } },
      ...times(3, () => ({ updateOne: { filter: { _id: 2 }, update: { $inc: { a: 1 } } } })),
      { deleteOne: { filter: { _id: 3 } } },
    ];
    await failureOf(collection.bulkWrite(ops, { ordered: false }));
    await collection.findOne({ _id: 9 });
    await failureOf(collection.findOne({ a: { $nope: 1 } }));
    const after = await status();
    const gained = (section) =>
      Object.fromEntries(Object.entries(after[section]).map(([name, count]) => [name, count - before[section][name]]));

    expect(gained('opcounters')).toEqual({ insert: 2, update: 3, delete: 1, query: 2, getmore: 0, command: 1 });
    expect(gained('asserts')).toEqual({ user: 2 });
    expect(after.metrics.commands.find).toEqual({ total: 2, failed: 1 });
    for (const bytes of [gained('network').bytesIn, gained('network').bytesOut]) {
      expect(bytes).toBeGreaterThan(100_000);
      expect(bytes).toBeLessThan(110_000);
    }
  });

  test('top has the commands on each collection that exists', async () => {
    const collection = await load();
    await collection.findOne();
    await shared.db.collection('none').findOne();
    const own = async () =>
      Object.entries((await admin().command({ top: 1 })).totals).filter(([name]) =>
        name.startsWith(`${shared.db.databaseName}.`),
      );

    expect(await own()).toMatchObject([
      [collection.namespace, { total: { count: 2 }, insert: { count: 1 }, readLock: { count: 1 } }],
    ]);
    await collection.drop();
    expect(await own()).toEqual([]);
  });
});

test.for([
  [{}, { size: 72, numObjects: 3 }],
  [
    { min: { a: 2 }, max: { a: 3 } },
    { size: 30, numObjects: 1 },
  ],
  [
    { keyPattern: { _id: 1 }, min: { _id: 2 }, max: { _id: new MaxKey() } },
    { size: 51, numObjects: 2 },
  ],
  [
    { min: { b: new MinKey(), a: 0 }, max: { b: null, a: 3 } },
    { size: 21, numObjects: 1 },
  ],
  [{ maxObjects: 1 }, { size: 51, numObjects: 2, maxReached: true }],
])('dataSize with %j', async ([options, expected]) => {
  const { namespace } = await load();
  expect(await shared.db.command({ dataSize: namespace, ...options })).toMatchObject(expected);
});

test("dbHash is MongoDB's: documents in the order of _id, or of insertion if capped", async () => {
  await load();
  await (await shared.db.createCollection('log', { capped: true, size: 4096 })).insertMany([{ _id: 2 }, { _id: 1 }]);
  await shared.db.createCollection('view', { viewOn: 'c', pipeline: [] });
  const collections = { c: 'c9188302ae158f428e6931eab75229ad', log: '090903a378558fbf1d70a0bb25eaee36' };
  const whole = await shared.db.command({ dbHash: 1 });

  expect(whole.collections).toEqual(collections);
  expect(whole).toMatchObject({
    capped: ['log'],
    md5: createHash('md5').update(collections.c).update(collections.log).digest('hex'),
  });
  expect((await shared.db.command({ dbHash: 1, collections: ['c', 'none'] })).md5).toBe(
    '0e1ff7092d5b8e77c32bcc87da20f87c',
  );
});

test('small commands that tools send', async () => {
  const token = await mark(shared.client);
  const { operationTime } = await admin().command({ appendOplogNote: 1, data: { note: 'tick' } });
  const stale = { appendOplogNote: 1, data: {}, maxClusterTime: operationTime };

  expect(operationTime.greaterThan(new Timestamp(BigInt(`0x${token._data.slice(2, 18)}`)))).toBe(true);
  await expect(admin().command(stale)).rejects.toMatchObject({ code: 209 });
  expect((await admin().command({ whatsmyuri: 1 })).you).toMatch(/^127\.0\.0\.1:\d+$/);
  expect(await admin().command({ getDefaultRWConcern: 1 })).toMatchObject({ defaultWriteConcern: { w: 'majority' } });
  const { id, timeoutMinutes } = await admin().command({ startSession: 1 });
  expect([timeoutMinutes, (await admin().command({ refreshSessions: [id] })).ok]).toEqual([30, 1]);
  await expect(admin().collection('system.users').findOne()).rejects.toThrow('use usersInfo');
});

test.for([
  [{ buildinfo: 1 }, undefined],
  [{ saslStart: 1, mechanism: 'SCRAM-SHA-256', payload: Buffer.from('n,,n=nobody,r=abcdefgh') }, undefined],
  [{ ping: 1 }, 352],
])('%j as OP_QUERY', async ([command, code]) => {
  const sections = [Buffer.from('admin.$cmd\0'), int32(0), int32(-1), BSON.serialize(command)];
  const reply = await (await RawClient.connect(shared.node)).exchange(message(sections, { opCode: OP_QUERY }));
  expect(reply.document.code).toBe(code);
});

describe('cursors', () => {
  const idle = (options = { idleCursors: true }) =>
    admin()
      .aggregate([{ $currentOp: options }, { $match: { type: 'idleCursor', ns: `${shared.db.databaseName}.c` } }])
      .toArray();

  test('$currentOp lists the idle ones on request', async () => {
    const collection = await load();
    const cursor = collection.find({ a: { $gt: 0 } }, { batchSize: 1 });
    await cursor.next();
    await cursor.next();
    await watchNow(collection);

    expect(await idle()).toMatchObject([
      { cursor: { cursorId: cursor.id, nDocsReturned: 2, nBatchesReturned: 2, originatingCommand: { find: 'c' } } },
      { cursor: { tailable: true, awaitData: true } },
    ]);
    expect(await idle({})).toEqual([]);
    await cursor.close();
  });

  test('they live as long as their session, or the connection that a load balancer ties them to', () => {
    const cursors = new Cursors();
    onTestFinished(() => cursors.close());
    const MINUTE = 60_000;
    const empty = { source: { heldBytes: 0, abandon() {} }, compiledBytes: 0, memory: { set() {}, release() {} } };
    const open = (more) => cursors.add({ ...empty, idleMsMax: 10 * MINUTE, ...more });
    const pinnedTo = { isClosed: false };
    const ids = [open({}), open({ session: 'a' }), open({ session: 'b' }), open({ session: 'b', pinnedTo })];
    const startedMs = performance.now();
    const openAt = (minutes) => {
      cursors.closeIdle(startedMs + minutes * MINUTE);
      return ids.map((id) => cursors.get(id) !== undefined);
    };

    expect(openAt(11)).toEqual([false, true, true, true]);
    cursors.refreshSession('b', startedMs + 20 * MINUTE);
    pinnedTo.isClosed = true;
    expect(openAt(31)).toEqual([false, false, true, false]);
    expect(openAt(51)).toEqual([false, false, false, false]);
    expect([...cursors.sessions]).toEqual([]);
  });
});

test('a driver behind a load balancer reads in batches, commits and watches', async () => {
  const client = await connect('loadBalanced=true');
  const collection = client.db(shared.db.databaseName).collection('c');
  const stream = await watchNow(collection);
  await client.withSession((session) => session.withTransaction(() => collection.insertMany(DOCUMENTS, { session })));

  expect(await collection.find({}, { batchSize: 1 }).toArray()).toEqual(DOCUMENTS);
  expect((await stream.next()).fullDocument).toEqual(DOCUMENTS[0]);
  await stream.close();
});

const aggregate = (stage) => ({ aggregate: 'c', pipeline: [stage], cursor: {} });

test.for([
  [{ count: 'c' }, 1],
  [aggregate({ $collStats: { count: {} } }), 1],
  [{ distinct: 'c', key: 'a' }, 323],
  [{ find: 'c', noCursorTimeout: true }, 323],
  [{ createIndexes: 'c', indexes: [{ key: { a: 'text' }, name: 't' }] }, 323],
  [aggregate({ $collStats: { storageStats: {} } }), 323],
  [aggregate({ $lookup: { from: 'c', as: 'x', pipeline: [{ $indexStats: {} }] } }), 323],
  [aggregate({ $changeStream: { showExpandedEvents: true } }), 323],
])('under apiStrict, %j gives %i', async ([command, outcome]) => {
  await load();
  const client = await connect('appName=strict', { serverApi: { version: '1', strict: true } });
  const reply = await client
    .db(shared.db.databaseName)
    .command(command)
    .catch((error) => error);
  expect(reply.code ?? reply.ok).toBe(outcome);
});
