import { UUID } from 'mongodb';
import { expect, test } from 'vitest';
import {
  begin,
  crashAndRestart,
  failureOf,
  mark,
  ownNode,
  setParameter,
  sharedNode,
  take,
  times,
  watchNow,
} from '../node/harness.js';
import { RawClient } from '../node/raw-client.js';
import { ack, brief, inspect, inTransaction, outdate, read, stage } from './support.js';

const shared = sharedNode();
const OVERTAKEN = { codeName: 'ConsumerOvertaken' };

/** A new consumer of a collection, which then gets the documents 0 to 3. */
async function enrolled(client = shared.client, db = shared.db) {
  const items = db.collection('items');
  const name = db.databaseName;
  const pipeline = [stage({ consumer: name })];
  await read(client, items, pipeline);
  await items.insertMany(times(4, (_id) => ({ _id })));
  return { items, name, pipeline, pending: (options) => read(client, items, pipeline, options) };
}

test('a consumer starts where it was first opened, then after what it acknowledged, through a crash', async () => {
  const node = await ownNode().start();
  const client = await node.connect();
  const { name, pending } = await enrolled(client, client.db('shop'));
  const events = await pending();
  expect(brief(events)).toEqual(['insert 0', 'insert 1', 'insert 2', 'insert 3']);
  expect(await ack(client, name, events[1]._id)).toMatchObject({ moved: true });
  for (const { _id } of events.slice(0, 2)) expect(await ack(client, name, _id)).toMatchObject({ moved: false });

  await crashAndRestart(node);
  expect(brief(await pending())).toEqual(['insert 2', 'insert 3']);
  expect(brief(await pending({ resumeAfter: events[0]._id }))).toEqual(['insert 2', 'insert 3']);
  // As a driver resumes: past what it has been given, and as the same reader.
  const [last] = await pending({ resumeAfter: events[2]._id });
  expect(last).toEqual(events[3]);
});

test('an acknowledgement commits or aborts with its transaction, and only once', async () => {
  const { client, db } = shared;
  const { name, pending } = await enrolled();
  const [first] = await pending();
  const aborted = begin(client);
  await ack(client, name, first._id, aborted);
  await aborted.abortTransaction();
  expect(await pending()).toHaveLength(4);

  const count = () =>
    inTransaction(client, async (session) => {
      await db.collection('counts').updateOne({}, { $inc: { n: 1 } }, { upsert: true, session });
      await ack(client, name, first._id, session);
    });
  await count();
  expect(await failureOf(count())).toMatchObject(OVERTAKEN);
  expect(await db.collection('counts').findOne()).toMatchObject({ n: 1 });
  expect(await pending()).toHaveLength(3);
});

test('of two readers the first to acknowledge goes on, however far ahead the other is', async () => {
  const { client, db } = shared;
  const { name, pending } = await enrolled();
  const [winner, loser] = [await pending(), await pending()];
  const racing = begin(client);
  await db.collection('effects').insertOne({}, { session: racing });
  await ack(client, name, loser[2]._id, racing);
  await ack(client, name, winner[0]._id);

  expect(await failureOf(racing.commitTransaction())).toMatchObject(OVERTAKEN);
  expect(await db.collection('effects').countDocuments()).toBe(0);
  expect(await failureOf(ack(client, name, loser[3]._id))).toMatchObject(OVERTAKEN);
  expect(await failureOf(pending({ resumeAfter: loser[3]._id }))).toMatchObject(OVERTAKEN);
  await inTransaction(client, async (session) => {
    await ack(client, name, winner[2]._id, session);
    await ack(client, name, winner[1]._id, session);
  });
  expect(brief(await pending())).toEqual(['insert 3']);
});

test('of many transactions that commit one position at once, one does', async () => {
  const { client } = shared;
  const { name, pending } = await enrolled();
  const [first] = await pending();
  const sessions = times(8, () => begin(client));
  for (const session of sessions) await ack(client, name, first._id, session);
  const outcomes = await Promise.allSettled(sessions.map((session) => session.commitTransaction()));
  expect(outcomes.filter(({ status }) => status === 'fulfilled')).toHaveLength(1);
});

test('a reader that dies in its transaction does not block the next for long, and one that lives keeps its lock', async () => {
  const { client, db, node } = shared;
  const counts = await db.createCollection('counts');
  const living = begin(client);
  await counts.insertOne({ _id: 'held' }, { session: living });
  const waiting = counts.updateOne({ _id: 'held' }, { $set: { waited: true } }, { upsert: true });
  const dying = await RawClient.connect(node);
  const transaction = { lsid: { id: new UUID() }, txnNumber: 1n, autocommit: false, $db: db.databaseName };
  await dying.command({ insert: 'counts', documents: [{ _id: 'left' }], startTransaction: true, ...transaction });
  dying.close();

  // Had this waited for the lifetime of a transaction to end, the living one would have been aborted too.
  await counts.insertOne({ _id: 'left' });
  await living.commitTransaction();
  expect(await waiting).toMatchObject({ matchedCount: 1 });
});

test('a snapshot goes on from its acknowledged document, and is not made twice', async () => {
  const { client, db } = shared;
  const items = db.collection('items');
  await items.insertMany(times(3, (_id) => ({ _id })));
  const pending = () => read(client, items, [stage({ consumer: 'copier', snapshot: true, snapshotEnd: true })]);
  await ack(client, 'copier', (await pending())[0]._id);
  expect(await failureOf(read(client, items, [stage({ consumer: 'copier' })]))).toMatchObject({ code: 280 });
  const rest = await pending();
  expect(brief(rest)).toEqual(['copy 1', 'copy 2', 'endOfSnapshot']);
  await ack(client, 'copier', rest[2]._id);
  await items.drop();
  const ending = await pending();
  expect(brief(ending)).toEqual(['drop', 'invalidate']);
  await ack(client, 'copier', ending[1]._id);
  await items.insertOne({ _id: 9 });
  await outdate(client, await mark(client));
  expect(brief(await pending())).toEqual(['copy 9', 'endOfSnapshot']);
});

test('a name belongs to one stream, and takes only tokens that fit it', async () => {
  const { client, db } = shared;
  const { items, name, pipeline, pending } = await enrolled();
  const halved = [stage({ consumer: name, partition: { index: 0, of: 2 } })];
  expect(await failureOf(read(client, db, pipeline))).toMatchObject({ codeName: 'InvalidOptions' });
  expect(await failureOf(read(client, items, halved))).toMatchObject({ codeName: 'InvalidOptions' });

  const elsewhere = await watchNow(db.collection('other'));
  await db.collection('other').insertOne({});
  const [own] = await pending();
  const future = { _data: `82F0${(await mark(client))._data.slice(4)}` };
  for (const [to, token] of [
    [name, (await elsewhere.next())._id],
    [name, future],
    ['mistyped', own._id],
  ]) {
    expect(await failureOf(ack(client, to, token))).toMatchObject({ code: 280 });
  }

  await db.command({ teselaDropConsumer: name });
  expect(await failureOf(ack(client, name, own._id))).toMatchObject({ codeName: 'NoSuchKey' });
  expect(await pending()).toEqual([]);
  await items.insertOne({ _id: 4 });
  expect(await ack(client, name, own._id)).toMatchObject({ moved: false });
});

test("a plain stream's token gives a new consumer its position", async () => {
  const items = shared.db.collection('items');
  const plain = await watchNow(items);
  await items.insertMany([{ _id: 1 }, { _id: 2 }]);
  await ack(shared.client, 'moved in', (await take(plain, 1))[0]._id);
  expect(brief(await read(shared.client, items, [stage({ consumer: 'moved in' })]))).toEqual(['insert 2']);
});

test('a consumer holds history and images past the retention, up to its own bound', async () => {
  const client = await (await ownNode().start()).connect();
  const db = client.db('shop');
  const older = await mark(client);
  await db.createCollection('items', { changeStreamPreAndPostImages: { enabled: true } });
  const { items, name, pending } = await enrolled(client, db);
  await items.deleteOne({ _id: 0 });
  const newer = await mark(client);
  await setParameter(client, { teselaHistoryRetention: { seconds: 1 } });
  await expect.poll(() => inspect(client, newer)).toMatchObject({ resumes: true, headroomMs: 0 });
  expect(await inspect(client, older)).toMatchObject({ resumes: false });
  const events = await pending({ fullDocumentBeforeChange: 'required' });
  expect(events[4].fullDocumentBeforeChange).toEqual({ _id: 0 });

  await ack(client, name, events[4]._id);
  await expect.poll(() => inspect(client, events[0]._id)).toMatchObject({ resumes: false });
  await setParameter(client, { teselaConsumerRetention: { seconds: 1 } });
  expect(await failureOf(pending())).toMatchObject({ code: 286, message: expect.stringMatching(/Drop the consumer/) });
  expect((await client.db('admin').command({ teselaConsumers: 1 })).consumers).toMatchObject([{ name, state: 'lost' }]);
});

test('a consumer is seen by those who may watch what it follows, and moved or dropped by its own user', async () => {
  const node = await ownNode().start();
  const login = (username) => node.connect({ auth: { username, password: 'a long password' }, authSource: 'admin' });
  const add = (client, createUser, role, db) =>
    client.db('admin').command({ createUser, pwd: 'a long password', roles: [{ role, db }] });
  await add(await node.connect(), 'root', 'root', 'admin');
  const root = await login('root');
  await Promise.all([add(root, 'owner', 'read', 'shop'), add(root, 'other', 'readWrite', 'blog')]);
  await add(root, 'peer', 'read', 'shop');
  const [owner, other, peer] = await Promise.all(['owner', 'other', 'peer'].map(login));
  const stream = await watchNow(owner.db('shop'), [stage({ consumer: 'indexer' })]);
  await root.db('shop').collection('items').insertOne({ _id: 1 });
  const { _id: token } = await stream.next();
  await ack(root, 'unbound', await mark(root));
  const listed = async (client) =>
    (await client.db('admin').command({ teselaConsumers: 1 })).consumers.map(({ name }) => name);

  const refusals = [
    () => ack(peer, 'indexer', token),
    () => peer.db('shop').command({ teselaDropConsumer: 'indexer' }),
    () =>
      peer
        .db('shop')
        .watch([stage({ consumer: 'indexer' })])
        .tryNext(),
    () => ack(other, 'indexer', token),
    () => inTransaction(other, (session) => ack(other, 'indexer', token, session)),
    () => other.db('blog').command({ teselaDropConsumer: 'indexer' }),
    () =>
      other
        .db('shop')
        .watch([stage({ consumer: 'indexer' })])
        .tryNext(),
    () =>
      other
        .db('blog')
        .watch([stage({ consumer: 'unbound' })])
        .tryNext(),
    () => other.db('admin').command({ teselaStreams: 1 }),
  ];
  for (const attempt of refusals) expect(await failureOf(attempt())).toMatchObject({ code: 13 });
  expect(await Promise.all([other, owner, root].map(listed))).toEqual([[], ['indexer'], ['indexer', 'unbound']]);
  expect(await ack(owner, 'indexer', token)).toMatchObject({ moved: true });
  await owner.db('shop').command({ teselaDropConsumer: 'indexer' });
});
