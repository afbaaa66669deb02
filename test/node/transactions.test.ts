import { expect, test } from 'vitest';
import {
  begin,
  failureOf,
  idsOf,
  MiB,
  mark,
  operationsOf,
  replay,
  seededRandom,
  sharedNode,
  times,
  together,
} from './harness.js';
import { hostedNode } from './hosted-node.js';

const shared = sharedNode();
const TRANSIENT = { errorLabels: ['TransientTransactionError'] };

test('its events, across ranges and databases, are adjacent and share a time, a session and a number', async () => {
  const { client, db } = shared;
  const [items, others] = [db.collection('items'), client.db(`${db.databaseName}b`).collection('others')];
  await items.insertMany([{ _id: 1 }, { _id: 9 }]);
  await db.admin().command({ split: items.namespace, middle: { _id: 5 } });
  const start = await mark(client);
  const session = begin(client);
  await items.updateOne({ _id: 9 }, { $set: { n: 1 } }, { session });
  await items.insertOne({ _id: 'during' });
  await others.insertOne({ _id: 'elsewhere' }, { session });
  await db.admin().command({ split: items.namespace, middle: { _id: 7 } });
  await items.deleteOne({ _id: 1 }, { session });
  expect(idsOf(await replay(client, client, { resumeAfter: start }))).toEqual(['during']);
  await session.commitTransaction();

  const [plain, ...events] = await replay(client, client, { resumeAfter: start });
  expect(plain).not.toHaveProperty('lsid');
  expect(idsOf(events)).toEqual([9, 'elsewhere', 1]);
  const { clusterTime, txnNumber } = events[0];
  expect(txnNumber).toBeGreaterThan(0);
  for (const event of events) expect(event).toMatchObject({ clusterTime, txnNumber, lsid: { id: session.id.id } });
});

test('an aborted one shows nothing, not even the collection that it made', async () => {
  const { client, db } = shared;
  const start = await mark(client);
  const session = begin(client);
  await db.collection('items').insertOne({ _id: 1 }, { session });
  await session.abortTransaction();
  expect(await replay(client, db, { resumeAfter: start, showExpandedEvents: true })).toEqual([]);
  expect(await db.listCollections().toArray()).toEqual([]);
});

test('it reads its snapshot with its own writes on top, by any index and in either direction', async () => {
  const { client, db } = shared;
  const items = db.collection('items');
  const random = seededRandom(7);
  const made = (_id) => ({ _id, rank: random(20), tags: [random(5), random(5)] });
  const model = new Map(times(150, (at) => [2 * at, made(2 * at)]));
  await items.createIndexes([{ key: { rank: 1 } }, { key: { tags: 1 } }]);
  await items.insertMany([...model.values()]);
  const session = begin(client);
  await items.findOne({}, { session });
  await items.insertOne({ _id: -1, rank: 3, tags: [1] });

  for (let round = 0; round < 30; round++) {
    const writes = times(round % 5 === 0 ? 120 : 6, () => {
      const _id = random(300);
      if (random(4) === 0) return model.delete(_id) ? { deleteOne: { filter: { _id } } } : undefined;
      model.set(_id, made(_id));
      return { replaceOne: { filter: { _id }, replacement: model.get(_id), upsert: true } };
    });
    await items.bulkWrite(writes.filter(Boolean), { session });
    const all = [...model.values()].sort((a, b) => a._id - b._id);
    const [rank, tag, direction] = [random(20), random(5), round % 2 ? 1 : -1];
    const directed = (documents) => (direction > 0 ? documents : documents.toReversed());
    const find = (filter, sort, hint) => items.find(filter, { session, sort, hint }).toArray();
    expect(await find({}, { _id: direction })).toEqual(directed(all));
    expect(await find({ rank: { $gte: rank } }, { rank: direction }, 'rank_1')).toEqual(
      directed(all.filter((item) => item.rank >= rank).sort((a, b) => a.rank - b.rank)),
    );
    expect(await find({ tags: { $gte: tag } }, { _id: 1 }, 'tags_1')).toEqual(
      all.filter(({ tags }) => Math.max(...tags) >= tag),
    );
  }
});

test.each([
  [
    'an open transaction has written',
    (items, client) => items.updateOne({ _id: 1 }, { $set: { n: 1 } }, { session: begin(client) }),
  ],
  ['was updated after the snapshot', (items) => items.updateOne({ _id: 1 }, { $set: { n: 1 } })],
  ['was deleted after the snapshot', (items) => items.deleteOne({ _id: 1 })],
  ['was dropped after the snapshot', (items) => items.drop()],
  ['needs a unique key taken after the snapshot', (items) => items.insertOne({ _id: 2, email: 'new' })],
])('writing a document that %s conflicts at once, and aborts', async (_, interfere) => {
  const { client, db } = shared;
  const items = db.collection('items');
  await items.createIndex({ email: 1 }, { unique: true });
  await items.insertOne({ _id: 1, email: 'old' });
  const session = begin(client);
  await items.findOne({}, { session });
  await interfere(items, client);
  const conflict = await failureOf(items.updateOne({ _id: 1 }, { $set: { email: 'new' } }, { session }));
  expect(conflict).toMatchObject({ code: 112, ...TRANSIENT });
  expect(await failureOf(session.commitTransaction())).toMatchObject({ code: 251, ...TRANSIENT });
});

test('a duplicate key aborts it, and is not transient', async () => {
  const items = shared.db.collection('items');
  await items.insertOne({ _id: 1 });
  const session = begin(shared.client);
  await items.insertOne({ _id: 2 }, { session });
  expect(await failureOf(items.insertOne({ _id: 1 }, { session }))).toMatchObject({ code: 11000, errorLabels: [] });
  expect(await failureOf(session.commitTransaction())).toMatchObject({ code: 251 });
  expect(await items.distinct('_id')).toEqual([1]);
});

test('a plain write waits for it, and builds on what it committed', async () => {
  const items = shared.db.collection('items');
  await items.insertOne({ _id: 1, n: 1 });
  const session = begin(shared.client);
  await items.updateOne({ _id: 1 }, { $inc: { n: 1 } }, { session });
  const tenfold = (options) => items.updateOne({ _id: 1 }, { $mul: { n: 10 } }, options);
  const waiting = tenfold({});
  expect(await failureOf(tenfold({ maxTimeMS: 100 }))).toMatchObject({ code: 50 });
  await session.commitTransaction();
  await waiting;
  expect(await items.findOne()).toEqual({ _id: 1, n: 20 });
});

test('concurrent transfers keep the total in every snapshot', async () => {
  const { client, db } = shared;
  const accounts = db.collection('accounts');
  await accounts.insertMany(times(8, (_id) => ({ _id, balance: 100 })));
  await together(6, async (worker) => {
    const random = seededRandom(worker + 1);
    for (let round = 0; round < 15; round++) {
      const transfer = async (session) => {
        const all = await accounts.find({}, { session }).toArray();
        expect(all.reduce((total, { balance }) => total + balance, 0)).toBe(800);
        const from = random(8);
        for (const [_id, amount] of [
          [from, -7],
          [(from + 1 + random(7)) % 8, 7],
        ]) {
          await accounts.updateOne({ _id }, { $set: { balance: all[_id].balance + amount } }, { session });
        }
      };
      await client.withSession((session) => session.withTransaction(transfer));
    }
  });
  const [{ total }] = await accounts.aggregate([{ $group: { _id: null, total: { $sum: '$balance' } } }]).toArray();
  expect(total).toBe(800);
});

test('it lives for 60 seconds, and then its locks are freed', async () => {
  const { client, pass } = await hostedNode();
  const items = client.db('shop').collection('items');
  await items.insertMany([{ _id: 'slow' }, { _id: 'abandoned' }, { _id: 'contended' }]);
  const [slow, abandoned, late] = times(3, () => begin(client));
  await items.updateOne({ _id: 'slow' }, { $set: { by: 'slow' } }, { session: slow });
  await items.updateOne({ _id: 'abandoned' }, { $set: { lost: true } }, { session: abandoned });
  await items.findOne({}, { session: late });
  await items.updateOne({ _id: 'contended' }, { $set: { by: 'plain' } });
  const waiting = items.updateOne({ _id: 'abandoned' }, { $set: { by: 'plain' } });

  await pass(40_000);
  await slow.commitTransaction();
  // By now the guards have forgotten that write, and only the store knows of it.
  expect(await failureOf(items.deleteOne({ _id: 'contended' }, { session: late }))).toMatchObject({ code: 112 });
  await pass(24_000);
  await waiting;
  expect(await failureOf(abandoned.commitTransaction())).toMatchObject({ code: 251, ...TRANSIENT });
  expect(await items.find().toArray()).toEqual([
    { _id: 'abandoned', by: 'plain' },
    { _id: 'contended', by: 'plain' },
    { _id: 'slow', by: 'slow' },
  ]);
});

test('one of 100 MiB commits, streams, and resumes from its middle', async () => {
  const { client, db } = shared;
  const start = await mark(client);
  const session = begin(client);
  const text = 'x'.repeat(MiB / 4);
  for (let at = 0; at < 400; at += 20) {
    await db.collection(`items${at % 3}`).insertMany(
      times(20, (offset) => ({ _id: at + offset, text })),
      { session },
    );
  }
  await session.commitTransaction();

  const measured = [{ $set: { fullDocument: { $strLenBytes: '$fullDocument.text' } } }];
  const events = await replay(client, db, { resumeAfter: start }, measured);
  expect(idsOf(events)).toEqual(times(400, (id) => id));
  expect(new Set(events.map((event) => `${event.clusterTime} ${event.fullDocument}`))).toEqual(
    new Set([`${events[0].clusterTime} ${text.length}`]),
  );
  const rest = await replay(client, db.collection('items0'), { resumeAfter: events[305]._id }, measured);
  expect(rest).toEqual(events.slice(306).filter((event) => event.ns.coll === 'items0'));
});

test('one past the limit is refused whole', async () => {
  const { client, db } = shared;
  const items = await db.createCollection('items', { changeStreamPreAndPostImages: { enabled: true } });
  await items.insertOne({ _id: 1, n: 0, text: 'x'.repeat(15 * MiB) });
  const start = await mark(client);
  const session = begin(client);
  const updates = times(20, () => ({ updateOne: { filter: { _id: 1 }, update: { $inc: { n: 1 } } } }));
  expect(await failureOf(items.bulkWrite(updates, { session }))).toMatchObject({ code: 257, errorLabels: [] });
  expect(await failureOf(session.commitTransaction())).toMatchObject({ code: 251 });
  expect(await items.distinct('n')).toEqual([0]);
  expect(operationsOf(await replay(client, items, { resumeAfter: start }))).toEqual([]);
});
