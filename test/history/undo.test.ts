import { Decimal128, Double, Long, Timestamp } from 'mongodb';
import { beforeAll, expect, test } from 'vitest';
import { failureOf, mark, ownNode, replay, seededRandom, setParameter, sharedNode, times } from '../node/harness.js';
import { inTransaction, stage } from '../streams/support.js';

const shared = sharedNode();
beforeAll(() => setParameter(shared.client, { teselaImages: { enabled: true } }));

const undo = (operation, client = shared.client, dryRun = false) =>
  client.db('admin').command({ teselaUndo: operation, dryRun });

/** The id of the operation that the work is, if it changes anything. */
async function operationOf(work, client = shared.client, db = shared.db) {
  const resumeAfter = await mark(client);
  await work();
  const pipeline = [stage({ origin: true }), { $project: { origin: 1, operationType: 1 } }];
  return (await replay(client, db, { resumeAfter, showExpandedEvents: true }, pipeline)).at(-1)?.origin.operation;
}

const bytesOf = async (...collections) =>
  (await Promise.all(collections.map((each) => each.find({}, { raw: true }).sort({ _id: 1 }).toArray()))).map((all) =>
    all.map((bytes) => Buffer.from(bytes).toString('base64')),
  );
const leftAloneBy = ({ leftAlone }) => leftAlone.map(({ documentKey, reason }) => [documentKey._id, reason]);

test.for([1, 2, 3])('seed %i: undoing random operations in turn passes back through every state', async (seed) => {
  const random = seededRandom(seed * 15_485_863);
  const collections = ['a', 'b'].map((name) => shared.db.collection(name));
  await Promise.all(collections.map((each) => each.createIndex({ code: 1 }, { unique: true, sparse: true })));
  const values = [1, new Double(1), Long.fromInt(1), Decimal128.fromString('1.0'), 'x'.repeat(70_000), [1, [2]], null];
  const value = () => values[random(values.length)];
  const fields = () =>
    new Map([
      ['9', value()],
      ['z', value()],
      ['1', { at: new Timestamp({ t: 0, i: 0 }) }],
      ['code', random(12)],
    ]);
  const _id = () => random(8);
  const statements = [
    () => ({ replaceOne: { filter: { _id: _id() }, replacement: Object.fromEntries(fields()), upsert: true } }),
    () => ({ updateMany: { filter: {}, update: { $set: { n: value() }, $unset: { 9: 1 } } } }),
    () => ({ updateOne: { filter: { _id: _id() }, update: { $set: { code: random(12) } }, upsert: true } }),
    () => ({ updateMany: { filter: {}, update: { $rename: { z: 'a' } } } }),
    () => ({ deleteMany: { filter: { _id: { $in: [_id(), _id()] } } } }),
  ];
  const write = (options) => {
    const statement = statements[random(statements.length)];
    return collections[random(2)].bulkWrite(times(1 + random(6), statement), { ordered: false, ...options });
  };
  const several = (session) =>
    write({ session })
      .then(() => write({ session }))
      .then(() => write({ session }));

  const past = [];
  while (past.length < 25) {
    const before = await bytesOf(...collections);
    const work = () =>
      (random(2) ? write() : inTransaction(shared.client, several)).catch((error) => expect(error.code).toBe(11_000));
    const operation = await operationOf(work);
    if (operation) past.push({ operation, before, after: await bytesOf(...collections) });
  }
  for (const { operation, before, after } of past.toReversed()) {
    const first = await undo(operation);
    expect(first).toMatchObject({ leftAloneCount: 0, isAtomic: true });
    expect(await bytesOf(...collections)).toEqual(before);
    expect(await undo(operation)).not.toHaveProperty('operation');
    if (!first.operation || random(3) > 0) continue;
    await undo(first.operation);
    expect(await bytesOf(...collections)).toEqual(after);
    await undo(operation);
    expect(await bytesOf(...collections)).toEqual(before);
  }
});

test('leaves alone what has been changed since, even back to the same bytes, and what is refused today', async () => {
  const orders = shared.db.collection('orders');
  await orders.createIndex({ code: 1 }, { unique: true });
  await orders.insertMany(times(6, (_id) => ({ _id, code: _id, total: _id })));
  const operation = await operationOf(() => orders.updateMany({}, { $inc: { code: 10, total: 100 } }));
  await orders.updateOne({ _id: 0 }, { $set: { total: 0 } });
  await orders.updateOne({ _id: 0 }, { $set: { total: 100 } });
  await orders.deleteOne({ _id: 1 });
  await orders.insertOne({ _id: 9, code: 2 });
  await shared.db.command({ collMod: 'orders', validator: { total: { $ne: 3 } } });
  const renamed = await orders.rename('renamed');
  const resumeAfter = await mark(shared.client);

  expect((await undo(operation, shared.client, true)).collections).toMatchObject([{ reverted: 4 }]);
  expect(await replay(shared.client, renamed, { resumeAfter })).toEqual([]);
  expect(leftAloneBy(await undo(operation))).toEqual([
    [0, 'it has been changed since'],
    [1, 'it has been changed since'],
    [2, expect.stringContaining('duplicate key')],
    [3, 'Document failed validation'],
  ]);
  const events = await replay(shared.client, renamed, { resumeAfter }, [stage({ origin: true })]);
  expect(events.map(({ updateDescription }) => updateDescription.updatedFields.total)).toEqual([5, 4]);
  expect(events[0]).toMatchObject({
    clusterTime: events[1].clusterTime,
    origin: { command: 'undo', comment: operation },
  });
});

test.for([
  ['text', { body: 'text' }, { body: times(9000, (at) => `word${at}`).join(' ') }, { $text: { $search: 'word77' } }],
  ['array', { tags: 1 }, { tags: times(9000, (at) => at) }, { tags: 77 }],
])('puts back a document with very many keys in its %s index', async ([name, pattern, fields, filter]) => {
  const large = shared.db.collection(name);
  await large.createIndex(pattern);
  await large.insertOne({ _id: 1, ...fields });
  await undo(await operationOf(() => large.deleteOne({ _id: 1 })));
  expect(await large.find(filter).toArray()).toEqual([{ _id: 1, ...fields }]);
});

test('is refused before it starts for a drop, without images, and for an unknown operation', async () => {
  const plain = await shared.db.createCollection('plain', { changeStreamPreAndPostImages: { enabled: false } });
  const inserting = await operationOf(() => plain.insertMany([{ _id: 1 }, { _id: 2 }]));
  const mixed = await operationOf(() =>
    inTransaction(shared.client, (session) =>
      plain.insertOne({ _id: 3 }, { session }).then(() => plain.deleteOne({ _id: 2 }, { session })),
    ),
  );
  expect((await failureOf(undo(mixed))).message).toContain('tesela config set images on');
  expect(leftAloneBy(await undo(inserting))).toEqual([[2, 'it has been changed since']]);
  expect(await plain.find().toArray()).toEqual([{ _id: 3 }]);

  const dropping = await operationOf(() => plain.drop());
  expect(await failureOf(undo(dropping))).toMatchObject({ code: 20, restoreUntil: expect.any(Timestamp) });
  expect((await failureOf(undo(`${dropping.slice(0, 8)}ffffffff`))).code).toBe(4);
  expect((await failureOf(undo('yesterday'))).code).toBe(2);
});

test('one too large for a transaction goes on after its node is killed', async () => {
  const node = await ownNode().start();
  const client = await node.connect();
  const db = client.db('shop');
  const scans = db.collection('scans');
  await setParameter(client, { teselaImages: { enabled: true } });
  await scans.insertMany(times(140, (_id) => ({ _id, scan: 'x'.repeat(1024 * 1024) })));
  const operation = await operationOf(() => scans.updateMany({}, { $set: { lost: true } }), client, db);
  expect(await undo(operation, client, true)).toMatchObject({ isAtomic: false });

  const stream = scans.watch([{ $project: { operationType: 1 } }], { resumeAfter: await mark(client) });
  const interrupted = undo(operation, client).catch((error) => error);
  await stream.next();
  await node.stop('SIGKILL');
  await interrupted;
  await node.start();
  await stream.close();
  const { collections, asBeforeCount, leftAloneCount } = await undo(operation, client);
  expect([asBeforeCount > 0, asBeforeCount + collections[0].reverted, leftAloneCount]).toEqual([true, 140, 0]);
  expect(await scans.countDocuments({ lost: true })).toBe(0);
});

test("takes the rights to watch and write, and the privilege for another user's operation", async () => {
  const node = await ownNode().start();
  const login = (username) => node.connect({ auth: { username, password: 'secret' } });
  await (await node.connect()).db('admin').command({ createUser: 'root', pwd: 'secret', roles: ['root'] });
  const root = await login('root');
  const setRole = (verb, role) => root.db('admin').command({ ...verb, roles: [{ role, db: 'shop' }] });
  await setRole({ createUser: 'ada', pwd: 'secret' }, 'readWrite');
  const ada = await login('ada');
  const insertAs = (client) =>
    operationOf(() => client.db('shop').collection('orders').insertOne({}), root, root.db('shop'));
  const [byRoot, first, second] = [await insertAs(root), await insertAs(ada), await insertAs(ada)];

  expect((await failureOf(undo(byRoot, ada))).message).toContain('teselaSeeOrigins');
  expect((await undo(first, ada)).collections).toMatchObject([{ deleted: 1 }]);
  await setRole({ updateUser: 'ada' }, 'read');
  expect((await failureOf(undo(second, ada))).code).toBe(13);
  const listing = await ada.db('admin').command({ teselaOperations: 'shop' });
  expect(listing.cursor.firstBatch.map(({ origin }) => origin?.user).filter(Boolean)).toEqual(['ada', 'ada', 'ada']);
  expect((await failureOf(ada.db('admin').command({ teselaOperations: '' }))).code).toBe(13);
});
