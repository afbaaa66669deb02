import { Long, Timestamp } from 'mongodb';
import { expect, test } from 'vitest';
import { crashAndRestart, failureOf, idsOf, mark, replay, sharedNode, times, together } from './harness.js';
import { hostedNode } from './hosted-node.js';
import { newSession, RawClient } from './raw-client.js';

const shared = sharedNode();
const withoutTimes = ({ $clusterTime, operationTime, ...reply }) => reply;

/** Sends a command with exactly the session fields that it has, as a driver's retry does. */
async function send(command, $db = shared.db.databaseName) {
  const raw = await RawClient.connect(shared.node);
  return withoutTimes(await raw.command({ ...command, $db }));
}

async function restart() {
  await crashAndRestart(shared.node);
  shared.client = await shared.node.connect();
  shared.db = shared.client.db(shared.db.databaseName);
}

test('a retried write has one effect and the same reply, at once, in parallel and after a crash', async () => {
  await shared.db.collection('items').insertMany(times(4, (_id) => ({ _id, n: 0 })));
  const start = await mark(shared.client);
  const writes = [
    { insert: 'items', documents: [...times(2500, (at) => ({ _id: `many ${at}` })), { _id: 0 }] },
    { update: 'items', updates: [{ q: { _id: 0 }, u: { $inc: { n: 1 } } }] },
    { update: 'items', updates: [{ q: { absent: true }, u: { $set: { absent: false } }, upsert: true }] },
    { delete: 'items', deletes: [{ q: { _id: { $in: [1, 2] } }, limit: 1 }] },
    { findAndModify: 'items', query: { _id: 3 }, update: { $inc: { n: 1 } } },
  ].map((write) => ({ ...write, lsid: newSession(), txnNumber: Long.ONE }));

  const replies = [];
  for (const write of writes) {
    const [first, ...twins] = await together(3, () => send(write));
    expect([...twins, await send(write)]).toEqual([first, first, first]);
    replies.push(first);
  }
  expect(replies).toMatchObject([
    { n: 2500, writeErrors: [{ index: 2500, code: 11000 }] },
    { nModified: 1 },
    { upserted: [{ index: 0 }] },
    { n: 1 },
    { value: { _id: 3, n: 0 } },
  ]);
  await restart();
  expect(await Promise.all(writes.map((write) => send(write)))).toEqual(replies);
  expect(await replay(shared.client, shared.db, { resumeAfter: start })).toHaveLength(2500 + 4);
});

test('an older number than the session has used is refused', async () => {
  const insert = { insert: 'items', documents: [{}], lsid: newSession() };
  expect(await send({ ...insert, txnNumber: Long.fromInt(2) })).toMatchObject({ n: 1 });
  expect(await send({ ...insert, txnNumber: Long.ONE })).toMatchObject({ code: 225 });
});

test('a retried commit succeeds, also after a crash, and a transaction that the crash cut off is gone', async () => {
  const start = await mark(shared.client);
  const [committed, cutOff] = times(2, () => ({ lsid: newSession(), txnNumber: Long.ONE, autocommit: false }));
  const commit = (transaction) => send({ commitTransaction: 1, ...transaction }, 'admin');
  await send({ insert: 'items', documents: [{ _id: 'committed' }], ...committed, startTransaction: true });
  expect([await commit(committed), await commit(committed)]).toMatchObject([{ ok: 1 }, { ok: 1 }]);
  await send({ insert: 'items', documents: [{ _id: 'cut off' }], ...cutOff, startTransaction: true });

  await restart();
  expect(await commit(committed)).toMatchObject({ ok: 1 });
  expect(await send({ abortTransaction: 1, ...committed }, 'admin')).toMatchObject({ code: 256 });
  expect(await commit(cutOff)).toMatchObject({ code: 251, errorLabels: ['TransientTransactionError'] });
  expect(idsOf(await replay(shared.client, shared.db, { resumeAfter: start }))).toEqual(['committed']);
});

test("a write's operationTime is its event's, and carries causality to another client", async () => {
  const { client, db, node } = shared;
  const start = await mark(client);
  const other = await node.connect();
  const [writer, reader] = [client.startSession(), other.startSession()];
  await db.collection('items').insertOne({ _id: 1 }, { session: writer });
  const [event] = await replay(client, db, { resumeAfter: start });
  expect(writer.operationTime).toEqual(event.clusterTime);

  reader.advanceOperationTime(writer.operationTime);
  const read = () =>
    other.db(db.databaseName).collection('items').findOne({}, { session: reader, readPreference: 'nearest' });
  expect(await read()).toEqual({ _id: 1 });
  reader.advanceOperationTime(new Timestamp({ t: event.clusterTime.t + 10_000, i: 1 }));
  expect(await failureOf(read())).toMatchObject({ code: 72 });
});

test('a snapshot session reads one moment, through writes and a drop, until it is too old', async () => {
  const { client, pass } = await hostedNode();
  const items = client.db('shop').collection('items');
  const original = times(300, (_id) => ({ _id, n: _id % 3 }));
  await items.createIndex({ n: 1 });
  await items.insertMany(original);
  const session = client.startSession({ snapshot: true });
  const cursor = items.find({}, { session, batchSize: 10 });
  await cursor.hasNext();

  await items.updateMany({}, { $inc: { n: 1 } });
  await items.deleteMany({ _id: { $gte: 150 } });
  await items.insertOne({ _id: 'new', n: 0 });
  expect(await cursor.toArray()).toEqual(original);
  await items.drop();
  await pass(90_000);
  expect(await items.find({ n: 0 }, { session, hint: 'n_1' }).toArray()).toEqual(original.filter(({ n }) => n === 0));
  expect(await items.distinct('n', {}, { session })).toEqual([0, 1, 2]);
  await pass(40_000);
  expect(await failureOf(items.findOne({}, { session }))).toMatchObject({ codeName: 'SnapshotTooOld' });
});
