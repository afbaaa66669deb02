import { setTimeout as sleep } from 'node:timers/promises';
import { Long } from 'bson';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Snapshot } from '../../src/engine/execution/reads/snapshot.js';
import { begin, failureOf, seededRandom, sharedNode, times, together, watchNow } from './harness.js';
import { hostedNode } from './hosted-node.js';

const shared = sharedNode();

const running = async (client, name) =>
  (await client.db('admin').command({ currentOp: 1 })).inprog.filter(({ command }) => command[name]);

/** A filter that takes a while for each document, and matches the one whose `n` is given. */
const slowly = (n, turns = 3000) => ({
  $expr: { $and: [{ $size: { $range: [0, { $add: ['$n', turns] }] } }, { $eq: ['$n', n] }] },
});

describe('a unique index', () => {
  test('gives a key to one document, when it changes hands as another wants it', async () => {
    const people = shared.db.collection('people');
    await people.createIndex({ handle: 1 }, { unique: true, sparse: true });
    for (let round = 0; round < 15; round++) {
      const handles = times(12, (at) => `${round}.${at}`);
      await people.insertMany(
        handles.flatMap((handle) => [{ _id: `from ${handle}`, handle }, { _id: `to ${handle}` }]),
      );
      const move = (_id, update) => ({ updateOne: { filter: { _id }, update } });
      await Promise.allSettled(
        handles.flatMap((handle) => [
          people.insertMany([...times(round % 8, () => ({})), { handle }]),
          people.bulkWrite([
            move(`from ${handle}`, { $unset: { handle } }),
            move(`to ${handle}`, { $set: { handle } }),
          ]),
        ]),
      );
    }
    const held = await people.find({ handle: { $exists: true } }, { hint: '_id_' }).toArray();
    expect(new Set(held.map(({ handle }) => handle)).size).toBe(held.length);
    expect(held).toHaveLength(15 * 12);
  });

  test('that is being prepared refuses a key while any of its holders is left', async () => {
    const people = shared.db.collection('people');
    await people.insertMany(times(30, (_id) => ({ _id, handle: 'same' })));
    await people.createIndex({ handle: 1 });
    await shared.db.command({ collMod: 'people', index: { name: 'handle_1', prepareUnique: true } });
    const leave = (count) => [
      ...times(count, (_id) => ({ deleteOne: { filter: { _id } } })),
      { insertOne: { document: { handle: 'same' } } },
    ];
    expect(await failureOf(people.bulkWrite(leave(29)))).toMatchObject({ code: 11000 });
    expect(await people.bulkWrite(leave(30))).toMatchObject({ deletedCount: 1, insertedCount: 1 });
  });
});

test('a write to two collections outlives the drop of an index that only a refused statement would have used', async () => {
  const { client, db } = shared;
  const [people, visits] = [db.collection('people'), db.collection('visits')];
  await people.createIndexes([{ key: { roles: 1 } }, { key: { handle: 1 }, unique: true }]);
  await people.insertOne({ handle: 'taken' });
  await visits.insertMany(times(2000, (n) => ({ n })));
  const writing = failureOf(
    client.bulkWrite(
      [
        { namespace: people.namespace, name: 'insertOne', document: { handle: 'taken', roles: ['a', 'b'] } },
        { namespace: visits.namespace, name: 'updateOne', filter: slowly(1999), update: { $set: { seen: true } } },
        { namespace: people.namespace, name: 'insertOne', document: { handle: 'free' } },
      ],
      { ordered: false },
    ),
  );
  await people.dropIndex('roles_1');
  expect((await writing).partialResult).toMatchObject({ insertedCount: 1, modifiedCount: 1 });
  expect(await people.distinct('handle')).toEqual(['free', 'taken']);
});

describe('every write ends', () => {
  test('beside transactions that keep locking its documents', async () => {
    const { client, db } = shared;
    const accounts = db.collection('accounts');
    await accounts.insertMany(times(200, (_id) => ({ _id, balance: 0 })));
    const random = seededRandom(7);
    let isDone = false;
    let transferCount = 0;
    const transfers = together(8, () =>
      client.withSession(async (session) => {
        for (; !isDone; transferCount++) {
          await session.withTransaction(async () => {
            await accounts.updateOne({ _id: random(200) }, { $inc: { balance: 1 } }, { session });
            await sleep(random(10));
            await accounts.updateOne({ _id: random(200) }, { $inc: { balance: -1 } }, { session });
          });
        }
      }),
    );
    await expect.poll(() => transferCount).toBeGreaterThan(8);
    const { modifiedCount } = await accounts.updateMany({}, { $inc: { audits: 1 } });
    isDone = true;
    await transfers;
    expect(modifiedCount).toBe(200);
    expect(await accounts.distinct('audits')).toEqual([1]);
    expect(await accounts.aggregate([{ $group: { _id: 0, sum: { $sum: '$balance' } } }]).next()).toMatchObject({
      sum: 0,
    });
  });

  test('in its turn, when transactions follow each other on its document without a gap', async () => {
    const { client, db } = shared;
    const items = db.collection('items');
    await items.insertOne({ _id: 1 });
    const first = begin(client);
    await items.updateOne({ _id: 1 }, { $push: { by: 'first' } }, { session: first });
    const plain = items.updateOne({ _id: 1 }, { $push: { by: 'plain' } });
    await expect.poll(() => running(client, 'update')).toHaveLength(1);
    await Promise.all([
      first.commitTransaction(),
      client.withSession((session) =>
        session.withTransaction(() => items.updateOne({ _id: 1 }, { $push: { by: 'second' } }, { session })),
      ),
      plain,
    ]);
    expect((await items.findOne()).by).toEqual(['first', 'plain', 'second']);
  });

  test.each([
    ['alone', []],
    ['behind a quick statement', [{ updateOne: { filter: { _id: 0 }, update: { $inc: { n: 1 } } } }]],
  ])('when its search outlasts what the guards remember, %s', async (_, earlier) => {
    const { client, pass } = await hostedNode();
    const items = client.db('shop').collection('items');
    await items.insertMany(times(100, (_id) => ({ _id })));
    // Each batch of the search takes half a minute, on the node's clock.
    const { scan } = Snapshot.prototype;
    const slowed = vi.spyOn(Snapshot.prototype, 'scan').mockImplementation(async function (...parameters) {
      await pass(30_000);
      return scan.apply(this, parameters);
    });
    onTestFinished(() => slowed.mockRestore());
    const upsert = { updateOne: { filter: { sku: 'new' }, update: { $set: { n: 0 } }, upsert: true } };
    expect(await items.bulkWrite([...earlier, upsert])).toMatchObject({
      upsertedCount: 1,
      modifiedCount: earlier.length,
    });
    const searches = slowed.mock.calls.filter(([, , { span }]) => span.from === '');
    expect(searches).toHaveLength(1 + earlier.length);
  });

  test('when it is killed while it waits for a lock, and then it never acts', async () => {
    const { client, db } = shared;
    const items = db.collection('items');
    await items.insertOne({ _id: 1, n: 0 });
    const session = begin(client);
    await items.updateOne({ _id: 1 }, { $inc: { n: 1 } }, { session });
    const waiting = failureOf(items.updateOne({ _id: 1 }, { $inc: { n: 10 } }));
    await expect.poll(() => running(client, 'update')).toHaveLength(1);
    await client.db('admin').command({ killOp: 1, op: (await running(client, 'update'))[0].opid });
    expect(await waiting).toMatchObject({ codeName: 'Interrupted' });
    await session.commitTransaction();
    await items.updateOne({ _id: 1 }, { $inc: { n: 100 } });
    expect(await items.findOne()).toEqual({ _id: 1, n: 101 });
  });
});

test.each([
  ['renamed', (items) => items.rename('moved')],
  ['dropped', (items) => items.drop()],
  ['dropped and made again', async (items) => (await items.drop()) && items.insertOne({ _id: 9999 })],
])('a write to many documents fails if its collection is %s before it is done', async (_, cut) => {
  const { client, db } = shared;
  const items = db.collection('items');
  await items.insertMany(times(50, (_id) => ({ _id })));
  // The lock holds the write up halfway.
  const session = begin(client);
  await items.updateOne({ _id: 25 }, { $set: { locked: true } }, { session });
  const stream = await watchNow(items);
  const writing = failureOf(items.updateMany({}, { $set: { done: true } }));
  await stream.next();
  await cut(items);
  await session.abortTransaction();
  expect(await writing).toMatchObject({ code: 175 });
  expect(await items.countDocuments({ done: true })).toBe(0);
});

test('wtimeout does not bound a wait for a lock', async () => {
  const { client, db } = shared;
  const items = db.collection('items');
  await items.insertOne({ _id: 1 });
  const session = begin(client);
  await items.updateOne({ _id: 1 }, { $set: { a: 1 } }, { session });
  const writing = items.updateOne({ _id: 1 }, { $set: { b: 1 } }, { writeConcern: { w: 'majority', wtimeoutMS: 20 } });
  await expect.poll(async () => (await running(client, 'update'))[0]?.microsecs_running).toBeGreaterThan(300_000);
  await session.commitTransaction();
  expect(await writing).toMatchObject({ modifiedCount: 1 });
});

describe('a TTL index', () => {
  const expired = { at: new Date(0) };

  test('deletes in one collection while a transaction holds up another', async () => {
    const { client, db } = shared;
    const [held, free] = [db.collection('held'), db.collection('free')];
    await held.insertOne({ _id: 1, ...expired });
    await held.createIndex({ at: 1 }, { expireAfterSeconds: 2 ** 31 - 1 });
    await held.updateOne({ _id: 1 }, { $set: { at: new Date(Date.now() + 1500 - (2 ** 31 - 1) * 1000) } });
    await held.updateOne({ _id: 1 }, { $set: { locked: true } }, { session: begin(client) });
    await free.createIndex({ at: 1 }, { expireAfterSeconds: 0 });
    for (let round = 0; round < 4; round++) {
      await free.insertOne({ ...expired });
      await expect.poll(() => free.countDocuments()).toBe(0);
    }
  });

  test.each([
    ['simple', { locale: 'en', strength: 2 }, { locale: 'simple' }, ['DRAFT']],
    ['blind to case', undefined, { locale: 'en', strength: 2 }, []],
  ])('judges its partial filter by its own collation, which is %s', async (_, ofCollection, collation, left) => {
    const notes = await shared.db.createCollection('notes', ofCollection && { collation: ofCollection });
    const partialFilterExpression = { state: 'draft' };
    await notes.createIndex({ at: 1 }, { expireAfterSeconds: 0, partialFilterExpression, collation });
    await notes.insertMany(['DRAFT', 'draft'].map((state) => ({ state, ...expired })));
    const states = async () => (await notes.find().toArray()).map(({ state }) => state);
    await expect.poll(states).not.toContain('draft');
    expect(await states()).toEqual(left);
  });
});

describe('a retried batch', () => {
  test.each([
    [true, 1],
    [false, 3],
  ])(
    'runs the statements that failed or were not reached, and no others (ordered: %s)',
    async (ordered, firstCount) => {
      const { client, db } = shared;
      const items = db.collection('items');
      await items.insertMany([{ _id: 2 }, { _id: 4 }]);
      await client.withSession(async (session) => {
        const documents = times(5, (at) => ({ _id: at + 1 }));
        const txnNumber = Long.fromNumber(++session.serverSession.txnNumber);
        const send = () => db.command({ insert: 'items', documents, ordered, txnNumber }, { session });
        const failedIn = ({ writeErrors = [] }) => writeErrors.map(({ index }) => index);
        const first = await send();
        expect([first.n, failedIn(first)]).toEqual([firstCount, ordered ? [1] : [1, 3]]);
        await items.deleteMany({ _id: { $in: [1, 2] } });
        const second = await send();
        expect([second.n, failedIn(second)]).toEqual([ordered ? 3 : 4, [3]]);
        await items.deleteOne({ _id: 4 });
        for (const reply of [await send(), await send()]) expect([reply.n, failedIn(reply)]).toEqual([5, []]);
      });
      expect(await items.distinct('_id')).toEqual([2, 3, 4, 5]);
    },
  );
});

describe('a transaction', () => {
  test('runs statements that are sent at once one after the other', async () => {
    const { client, db } = shared;
    const items = db.collection('items');
    await items.createIndex({ n: 1 }, { unique: true });
    await items.insertMany(times(3000, (n) => ({ _id: n, n })));
    const session = begin(client);
    await items.findOne({}, { session });
    await Promise.all([
      items.updateMany({}, { $inc: { n: 10_000 } }, { session }),
      items.deleteMany({ _id: { $mod: [2, 0] } }, { session }),
    ]);
    await session.commitTransaction();
    expect(await items.countDocuments({ n: { $gte: 10_000 } })).toBe(1500);
    expect(await items.countDocuments()).toBe(1500);
  });

  test('that has created a collection learns of a rival only at its commit', async () => {
    const { client, db } = shared;
    const session = begin(client);
    await db.collection('items').insertOne({}, { session });
    await db.createCollection('items');
    await db.collection('items').insertOne({}, { session });
    expect(await failureOf(session.commitTransaction())).toMatchObject({ codeName: 'WriteConflict' });
  });
});
