import { describe, expect, test } from 'vitest';
import { failureOf, MiB, mark, ownNode, seededRandom, sharedNode, take, times, together } from '../node/harness.js';
import { brief, inTransaction, Mirror, outdate, read, SNAPSHOT, stage } from './support.js';

const shared = sharedNode();

async function filled(ids, name = 'items', db = shared.db) {
  await db.collection(name).insertMany(ids.map((_id) => ({ _id, n: 0 })));
  return db.collection(name);
}

test('the documents come first, as inserts, and then the changes', async () => {
  const items = await filled([3, 1, 2]);
  const stream = items.watch([SNAPSHOT], { batchSize: 1, showExpandedEvents: true });
  const copied = await take(stream, 3);
  await items.insertOne({ _id: 4 });
  await items.deleteOne({ _id: 1 });
  const events = [...copied, ...(await take(stream, 2))];
  await stream.close();

  expect(brief(events)).toEqual(['copy 1', 'copy 2', 'copy 3', 'insert 4', 'delete 1']);
  const { _id, clusterTime, wallTime, ...rest } = copied[0];
  expect(rest).toEqual({
    operationType: 'insert',
    fullDocument: { _id: 1, n: 0 },
    ns: { db: shared.db.databaseName, coll: 'items' },
    documentKey: { _id: 1 },
    collectionUUID: events[3].collectionUUID,
    snapshot: true,
  });
  const hex = (word) => word.toString(16).toUpperCase().padStart(8, '0');
  expect(_id._data.slice(0, 18)).toBe(`82${hex(clusterTime.t)}${hex(clusterTime.i)}`);
  expect(wallTime).toEqual(new Date(clusterTime.t * 1000));
});

test('a change is passed on only if its document has been copied, with its images and its transaction', async () => {
  const { client, db } = shared;
  await db.createCollection('items', { changeStreamPreAndPostImages: { enabled: true } });
  const items = await filled([10, 20, 30, 40]);
  const pipeline = [stage({ snapshot: true, snapshotEnd: true, transactionEnds: true })];
  const [, second] = await read(client, items, pipeline, {}, 2);
  await inTransaction(client, (session) => items.updateMany({}, { $inc: { n: 1 } }, { session }));
  await items.insertMany([{ _id: 5 }, { _id: 25 }]);
  await items.deleteMany({ _id: { $in: [20, 40] } });
  await outdate(client, await mark(client));

  const options = { fullDocument: 'updateLookup', fullDocumentBeforeChange: 'required' };
  const events = await read(client, items, pipeline, { resumeAfter: second._id, ...options });
  const expected = ['update 10', 'update 20', 'endOfTransaction', 'insert 5', 'delete 20', 'copy 25', 'copy 30'];
  expect(brief(events)).toEqual([...expected, 'endOfSnapshot']);
  expect(events[0]).toMatchObject({ fullDocumentBeforeChange: { n: 0 }, fullDocument: { n: 1 } });
  expect(events[6].fullDocument).toEqual({ _id: 30, n: 1 });
  for (const [at, { _id }] of events.entries()) {
    expect(brief(await read(client, items, pipeline, { resumeAfter: _id }))).toEqual(brief(events.slice(at + 1)));
  }
});

test('the driver resumes a snapshot by itself after a restart, which leaves no old version to read', async () => {
  const node = await ownNode().start();
  const db = (await node.connect()).db('shop');
  const items = await filled([1, 2, 3, 4], 'items', db);
  const stream = items.watch([stage({ snapshot: true, snapshotEnd: true })], { batchSize: 2 });
  const copied = await take(stream, 2);
  await items.updateMany({}, { $inc: { n: 1 } });
  await node.stop();
  await node.start();
  const events = [...copied, ...(await take(stream, 5))];
  expect(brief(events)).toEqual(['copy 1', 'copy 2', 'update 1', 'update 2', 'copy 3', 'copy 4', 'endOfSnapshot']);
  expect(events[5].fullDocument).toEqual({ _id: 4, n: 1 });
});

test('the pipeline applies to the documents, and the end comes whatever it says', async () => {
  const items = await filled(times(3000, (id) => id));
  const pipeline = [
    stage({ snapshot: true, snapshotEnd: true }),
    { $match: { 'fullDocument._id': { $mod: [1400, 0] } } },
    { $project: { documentKey: 1, snapshot: 1 } },
  ];
  expect(brief(await read(shared.client, items, pipeline))).toEqual([
    'copy 0',
    'copy 1400',
    'copy 2800',
    'endOfSnapshot',
  ]);
  expect(brief(await read(shared.client, shared.db.collection('missing'), pipeline))).toEqual(['endOfSnapshot']);
});

test('a database is copied without its views, and only the collections that the filter wants', async () => {
  const { client, db } = shared;
  await Promise.all([filled([1], 'a'), filled([2], 'b'), db.createCollection('view', { viewOn: 'a', pipeline: [] })]);
  expect(brief(await read(client, db, [SNAPSHOT])).sort()).toEqual(['copy 1', 'copy 2']);
  expect(brief(await read(client, db, [SNAPSHOT, { $match: { 'ns.coll': 'b' } }]))).toEqual(['copy 2']);
});

test('a collection that is renamed into the scope is copied, also after an invalidate', async () => {
  const { client, db } = shared;
  const items = await filled([1]);
  const start = await mark(client);
  const outside = await filled([7, 8], 'staged', client.db(`${db.databaseName}-outside`));
  await client.db('admin').command({ renameCollection: outside.namespace, to: items.namespace, dropTarget: true });

  expect(brief(await read(client, db, [SNAPSHOT], { resumeAfter: start }))).toEqual(['rename', 'copy 7', 'copy 8']);
  const [, invalidate] = await read(client, items, [SNAPSHOT], { resumeAfter: start });
  expect(brief(await read(client, items, [SNAPSHOT], { startAfter: invalidate._id }))).toEqual(['copy 7', 'copy 8']);
});

test('long keys give short tokens, which resume whatever became of their document', async () => {
  const { client } = shared;
  const id = (n) => `${'é'.repeat(50_000)}-no${n}`;
  const names = ['kept', 'deleted', 'dropped'];
  const [kept, deleted, dropped] = await Promise.all(
    names.map((name) => filled([1, name === 'dropped' ? 6 : 3, name === 'dropped' ? 7 : 5].map(id), name)),
  );
  const tokens = await together(
    3,
    async (at) => (await read(client, [kept, deleted, dropped][at], [SNAPSHOT], {}, 2))[1]._id,
  );
  expect(tokens[0]._data.length).toBeLessThan(500);

  await deleted.deleteOne({ _id: id(3) });
  for (const items of [kept, deleted, dropped]) await items.insertMany([{ _id: id(2) }, { _id: id(4) }]);
  await dropped.drop();
  await outdate(client, await mark(client));
  const after = (items, resumeAfter) => read(client, items, [SNAPSHOT], { resumeAfter });
  expect(brief(await after(kept, tokens[0]))).toEqual(['insert -no2', 'copy -no4', 'copy -no5']);
  const events = await after(deleted, tokens[1]);
  expect(brief(events)).toEqual(['delete -no3', 'insert -no2', 'copy -no4', 'copy -no5']);
  expect(brief(await after(deleted, events[1]._id))).toEqual(['copy -no4', 'copy -no5']);
  expect(brief(await after(dropped, tokens[2]))).toEqual(['drop', 'invalidate']);
});

test('a share reads its documents as they were at its position, whatever has changed since', async () => {
  const { client } = shared;
  const ids = [...times(9000, (id) => id), 'k'.repeat(3000), 'l'.repeat(3000)];
  const items = await filled(ids);
  const shareOf = (index) => [stage({ snapshot: true, partition: { index, of: 3 } })];
  const mirrors = times(3, () => new Mirror());
  await together(3, async (index) => mirrors[index].apply((await read(client, items, shareOf(index), {}, 1))[0]));
  await items.deleteMany({ _id: { $mod: [20, 0] } });
  await items.updateMany({ _id: { $mod: [20, 1] } }, { $inc: { n: 1 } });
  await filled(times(300, (id) => 30 * id + 0.5));

  const whole = new Mirror();
  for (const [index, mirror] of mirrors.entries()) {
    for (const event of await read(client, items, shareOf(index), { resumeAfter: mirror.token })) mirror.apply(event);
  }
  const entries = mirrors.flatMap(({ collections }) => [...collections.get(items.namespace)]);
  whole.collections.set(items.namespace, new Map(entries));
  expect(entries).toHaveLength(await items.countDocuments());
  await whole.expectEqualTo(shared.db);
});

test('a document that grows too large comes in fragments of one version', async () => {
  const items = shared.db.collection('items');
  await items.insertMany([{ _id: 1, text: 'x'.repeat(9 * MiB) }, { _id: 2 }]);
  const pipeline = [SNAPSHOT, { $set: { again: '$fullDocument' } }, { $changeStreamSplitLargeEvent: {} }];
  const [first] = await read(shared.client, items, pipeline, { batchSize: 1 }, 1);
  await items.updateOne({ _id: 1 }, { $set: { text: 'short' } });
  await outdate(shared.client, first._id);

  const [second, ...rest] = await read(shared.client, items, pipeline, { resumeAfter: first._id });
  expect([first.splitEvent, second.splitEvent]).toEqual([1, 2].map((fragment) => ({ fragment, of: 2 })));
  expect((second.again ?? second.fullDocument).text).toHaveLength(9 * MiB);
  expect(brief(rest).sort()).toEqual(['copy 2', 'update 1']);
});

test("a snapshot's token is refused by any other kind of stream", async () => {
  const { client, db } = shared;
  const items = await filled([1, 2]);
  const [{ _id: resumeAfter, clusterTime }] = await read(client, items, [SNAPSHOT], {}, 1);
  const halved = stage({ snapshot: true, partition: { index: 0, of: 2 } });
  for (const [target, pipeline] of [
    [items, []],
    [db, [SNAPSHOT]],
    [items, [halved]],
  ]) {
    expect(await failureOf(read(client, target, pipeline, { resumeAfter }))).toMatchObject({ code: 280 });
  }
  const cut = { _data: resumeAfter._data.slice(0, 100) };
  expect(await failureOf(read(client, items, [SNAPSHOT], { resumeAfter: cut }))).toMatchObject({ code: 9 });
  const late = read(client, items, [SNAPSHOT], { startAtOperationTime: clusterTime });
  expect(await failureOf(late)).toMatchObject({ codeName: 'InvalidOptions' });
});

describe('resumed at random events, among writes, drops, renames and new collections', () => {
  test.concurrent.for([1, 2, 3, 4, 5, 6])('seed %i rebuilds every collection', async (seed) => {
    const { client } = shared;
    const random = seededRandom(seed * 7919);
    const [watched, other] = ['watched', 'other'].map((name) => client.db(`${name}${seed}`));
    const isClusterWide = seed % 2 === 0;
    const [target, filter] = isClusterWide
      ? [client, { 'ns.db': { $in: [`watched${seed}`, `other${seed}`] } }]
      : [watched, {}];
    const anyCollection = () => (random(4) ? watched : other).collection(`c${random(4)}`);
    const anyId = () => (seed % 3 ? random(30) : `${'k'.repeat(200)}${random(30)}`);
    const write = () => anyCollection().updateOne({ _id: anyId() }, { $inc: { n: 1 } }, { upsert: true });
    const rename = () => {
      const [from, to] = [anyCollection().namespace, anyCollection().namespace];
      const renaming = client.db('admin').command({ renameCollection: from, to, dropTarget: true });
      return renaming.catch((error) => expect(error.codeName).toMatch(/NamespaceNotFound|IllegalOperation/));
    };
    const remove = () => anyCollection().deleteOne({ _id: anyId() });
    const steps = [...times(24, () => write), ...times(6, () => remove), rename, rename, () => anyCollection().drop()];
    await together(200, write);

    const mirror = new Mirror();
    const follow = async (count) => {
      const events = await read(client, target, [SNAPSHOT, { $match: filter }], { resumeAfter: mirror.token }, count);
      for (const event of events) {
        mirror.apply(event);
        // What leaves the stream is not followed, and must not be taken for its old self if it returns.
        if (!isClusterWide && event.to && event.to.db !== watched.databaseName)
          mirror.collections.delete(`${event.to.db}.${event.to.coll}`);
      }
    };
    for (let round = 0; round < 4; round++) {
      for (let resumes = 0; resumes < 6; resumes++) await follow(1 + random(6));
      for (let step = 0; step < 25; step++) await steps[random(steps.length)]();
      await outdate(client, mirror.token);
    }
    await follow();
    await mirror.expectEqualTo(...(isClusterWide ? [watched, other] : [watched]));
  });
});
