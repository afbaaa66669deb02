import { expect, test } from 'vitest';
import { failureOf, idsOf, mark, replay, setParameter, sharedNode, times, together } from './harness.js';
import { hostedNode } from './hosted-node.js';

const shared = sharedNode();

test.each([
  ['its _id', { _id: 1 }],
  ['a field', { name: 'hits' }],
])('64 clients that raise one counter by %s each get a number of their own', async (_, filter) => {
  const counters = shared.db.collection('counters');
  await counters.insertOne({ _id: 1, name: 'hits', n: 0 });
  const seen = [];
  await together(64, async () => {
    for (let round = 0; round < 10; round++) seen.push((await counters.findOneAndUpdate(filter, { $inc: { n: 1 } })).n);
  });
  expect(seen.sort((a, b) => a - b)).toEqual(times(640, (n) => n));
});

test('racing upserts on a unique key make one document, and none fails', async () => {
  const counters = shared.db.collection('counters');
  await counters.createIndex({ name: 1 }, { unique: true });
  for (let name = 0; name < 10; name++) {
    await together(16, () => counters.updateOne({ name }, { $inc: { n: 1 } }, { upsert: true }));
  }
  expect(await counters.find().project({ _id: 0 }).sort({ name: 1 }).toArray()).toEqual(
    times(10, (name) => ({ name, n: 16 })),
  );
});

test.each([
  ['with an index', { state: 1, priority: 1 }],
  ['without one', { unrelated: 1 }],
])('the workers of a queue take each job once, in order, %s', async (_, index) => {
  const { client, db } = shared;
  const jobs = db.collection('jobs');
  await jobs.createIndex(index);
  await jobs.insertMany(times(400, (_id) => ({ _id, state: 'new', priority: (_id * 37) % 400 })));
  const resumeAfter = await mark(client);
  const takeJob = () =>
    jobs.findOneAndUpdate({ state: 'new' }, { $set: { state: 'taken' } }, { sort: { priority: 1 } });
  const taken = [];
  await together(32, async () => {
    for (let job = await takeJob(); job; job = await takeJob()) taken.push(job.priority);
  });
  expect(taken.sort((a, b) => a - b)).toEqual(times(400, (priority) => priority));
  const order = idsOf(await replay(client, jobs, { resumeAfter })).map((_id) => (_id * 37) % 400);
  expect(order).toEqual(taken);
});

test('writes to many documents, racing each other and single ones, reach each document once', async () => {
  const items = shared.db.collection('items');
  await items.createIndex({ n: 1 });
  await items.insertMany(times(3000, (_id) => ({ _id, n: 0 })));
  const raiseAll = () => items.updateMany({ n: { $gte: 0 } }, { $inc: { n: 1 } });
  const [first, second] = await Promise.all([
    raiseAll(),
    raiseAll(),
    together(50, (at) => items.updateOne({ _id: 60 * at }, { $inc: { n: 10 } })),
  ]);
  expect([first.modifiedCount, second.modifiedCount]).toEqual([3000, 3000]);
  expect([await items.countDocuments({ n: 2 }), await items.countDocuments({ n: 12 })]).toEqual([2950, 50]);
  const deletes = await together(3, () => items.deleteMany({}));
  expect(deletes.reduce((total, { deletedCount }) => total + deletedCount, 0)).toBe(3000);
});

test('an ordered batch stops at its first error, and an unordered one goes on, across chunks', async () => {
  const documents = times(2500, (at) => ({ _id: at === 1500 ? 0 : at }));
  for (const [ordered, count] of [
    [true, 1500],
    [false, 2499],
  ]) {
    const items = shared.db.collection(`ordered ${ordered}`);
    const { writeErrors } = await failureOf(items.insertMany(documents, { ordered }));
    expect(writeErrors.map(({ index }) => index)).toEqual([1500]);
    expect(await items.countDocuments()).toBe(count);
  }
});

test('a range that outgrows its size splits by itself', async () => {
  const { client, db } = shared;
  await setParameter(client, { teselaRangeSize: { bytes: 65_536 } });
  await db.collection('items').insertMany(times(200, (_id) => ({ _id, text: 'x'.repeat(1000) })));
  const ranges = async () => (await db.admin().command({ teselaRanges: `${db.databaseName}.items` })).ranges;
  await expect.poll(async () => (await ranges()).map(({ documents }) => documents)).toEqual([50, 50, 50, 50]);
});

test('small updates of a large document are small in the journal, and index it as whole ones do', async () => {
  const { client, engine } = await hostedNode();
  const items = client.db('shop').collection('items');
  const lines = times(20_000, (n) => ({ n, text: 'x'.repeat(30) }));
  await items.createIndex({ count: 1 });
  await items.insertOne({ _id: 1, count: 0, lines });
  const before = engine.core.state.head.applied.bytes;
  await Promise.all(
    times(10, (at) => items.updateOne({ _id: 1 }, { $inc: { count: 1, [`lines.${at * 1999}.n`]: 1 } })),
  );
  expect(engine.core.state.head.applied.bytes - before).toBeLessThan(10_000);
  for (let at = 0; at < 10; at++) lines[at * 1999].n++;
  expect(await items.find({ count: 10 }).hint('count_1').toArray()).toEqual([{ _id: 1, count: 10, lines }]);
});
