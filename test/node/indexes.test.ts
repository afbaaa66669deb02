import { expect, test } from 'vitest';
import { crashAndRestart, failureOf, mark, replay, seededRandom, sharedNode, times, together } from './harness.js';

const shared = sharedNode();
const namesOf = async (collection) => (await collection.indexes()).map(({ name }) => name);
const ignoreDuplicate = (error) => expect(error.code).toBe(11000);

/** Runs `write` from several clients for as long as the build lasts. Resolves with how many writes ended meanwhile. */
async function writeDuring(build, write) {
  let isBuilding = true;
  let count = 0;
  const built = build.finally(() => {
    isBuilding = false;
  });
  const writing = together(4, async (writer) => {
    for (const random = seededRandom(writer + 1); isBuilding; count += Number(isBuilding)) await write(random);
  });
  await Promise.all([built, writing]);
  return count;
}

test('indexes built under writes find what a scan finds, also after a crash', async () => {
  const SIZE = 8000;
  const made = (random) => ({
    a: random(50),
    tags: times(random(3), () => random(20)),
    ...(random(2) && { rare: random(9) }),
  });
  const seeded = seededRandom(5);
  let items = shared.db.collection('items');
  await items.insertMany(times(SIZE, (_id) => ({ _id, ...made(seeded) })));
  const indexes = [
    [{ name: 'compound', key: { a: 1, rare: -1 } }, { a: { $gte: 25 } }],
    [{ name: 'multikey', key: { tags: 1 } }, { tags: { $lt: 9 } }],
    [{ name: 'sparse', key: { rare: 1 }, sparse: true }, { rare: { $exists: true } }],
    [{ name: 'partial', key: { a: -1 }, partialFilterExpression: { rare: { $gt: 4 } } }, { rare: { $gt: 4 } }],
  ];
  const writes = await writeDuring(items.createIndexes(indexes.map(([spec]) => spec)), (random) => {
    const filter = { _id: random(SIZE + 500) };
    return random(4) ? items.replaceOne(filter, made(random), { upsert: true }) : items.deleteOne(filter);
  });
  expect(writes).toBeGreaterThan(4);

  await crashAndRestart(shared.node);
  shared.client = await shared.node.connect();
  items = shared.client.db(shared.db.databaseName).collection('items');
  for (const [{ name, sparse, partialFilterExpression }, filter] of indexes) {
    const ids = async (query, hint) =>
      (await items.find(query, { hint, projection: { _id: 1 } }).toArray()).map(({ _id }) => _id).sort();
    // Hinted with no filter, a sparse or partial index shows exactly what it holds.
    expect(await ids(sparse || partialFilterExpression ? {} : filter, name), name).toEqual(
      await ids(filter, { $natural: 1 }),
    );
  }
});

test('a query uses an index without a hint, unless it is hidden', async () => {
  const items = shared.db.collection('items');
  await items.insertMany(times(5, (_id) => ({ _id, rank: -_id })));
  await items.createIndex({ rank: 1 });
  // Without a sort, documents come in the order of whatever was scanned.
  const order = async () => (await items.find({ rank: { $lte: -2 } }).toArray()).map(({ _id }) => _id);
  expect(await order()).toEqual([4, 3, 2]);
  await shared.db.command({ collMod: 'items', index: { name: 'rank_1', hidden: true } });
  expect(await order()).toEqual([2, 3, 4]);
});

test('a unique index is built under writes that move keys about, and then holds', async () => {
  const items = shared.db.collection('items');
  await items.insertMany(times(5000, (_id) => ({ _id, email: _id })));
  let fresh = 5000;
  await writeDuring(items.createIndex({ email: 1 }, { unique: true }), (random) =>
    items.updateOne({ _id: random(5000) }, { $set: { email: fresh++ } }),
  );
  const taken = await items.distinct('email');
  const error = await failureOf(
    items.insertMany(
      taken.slice(-200).map((email) => ({ email })),
      { ordered: false },
    ),
  );
  expect(error.writeErrors).toHaveLength(200);
  expect(await items.countDocuments({}, { hint: 'email_1' })).toBe(5000);
});

test('a unique build that races duplicates either fails or leaves none', async () => {
  for (let round = 0; round < 4; round++) {
    const items = shared.db.collection(`items${round}`);
    await items.insertMany(times(3000, (_id) => ({ _id, email: _id })));
    const build = items.createIndex({ email: 1 }, { unique: true }).catch(ignoreDuplicate);
    // Early rounds aim at keys that the build has not reached, and late ones at those it soon has.
    await writeDuring(build, (random) =>
      items.insertOne({ email: round < 2 ? 2999 - random(50) : random(50) }).catch(ignoreDuplicate),
    );
    const hasDuplicates = (await items.distinct('email')).length < (await items.countDocuments());
    expect(await namesOf(items)).toEqual(hasDuplicates ? ['_id_'] : ['_id_', 'email_1']);
  }
});

test('a failed build leaves no index, no rule and no event', async () => {
  const { client, db } = shared;
  const items = db.collection('items');
  await items.insertMany([{ a: 1, b: [1], c: [2] }, { a: 1 }]);
  const resumeAfter = await mark(client);
  expect(await failureOf(items.createIndex({ a: 1 }, { unique: true }))).toMatchObject({
    code: 11000,
    keyValue: { a: 1 },
  });
  expect(await failureOf(items.createIndex({ b: 1, c: 1 }))).toMatchObject({ code: 171 });
  expect(await namesOf(items)).toEqual(['_id_']);
  expect(await replay(client, items, { resumeAfter, showExpandedEvents: true })).toEqual([]);
  await items.insertOne({ a: 1, b: [1], c: [2] });
});

test('of many clients that take and free a few unique keys, no two ever hold the same', async () => {
  const { client, db } = shared;
  const items = db.collection('items');
  await items.createIndex({ seat: 1 }, { unique: true, sparse: true });
  await items.insertMany(times(16, (_id) => ({ _id })));
  const resumeAfter = await mark(client);
  await together(16, async (_id) => {
    const random = seededRandom(_id + 1);
    for (let round = 0; round < 30; round++) {
      await items
        .updateOne({ _id }, random(2) ? { $set: { seat: random(4) } } : { $unset: { seat: 1 } })
        .catch(ignoreDuplicate);
    }
  });
  const seats = new Map();
  const events = await replay(client, items, { resumeAfter });
  expect(events.length).toBeGreaterThan(16);
  for (const { documentKey, updateDescription } of events) {
    const { seat } = updateDescription.updatedFields;
    if (seat !== undefined) expect([...seats.values()]).not.toContain(seat);
    seats.set(documentKey._id, seat);
  }
});

test('a TTL index deletes only old dates that it covers', async () => {
  const items = shared.db.collection('items');
  const [old, young] = [new Date(Date.now() - 7200_000), new Date()];
  await items.insertMany([
    { _id: 'old', at: old, expires: true },
    { _id: 'old in a list', at: [young, old], expires: true },
    { _id: 'young', at: young, expires: true },
    { _id: 'no date', at: 5, expires: true },
    { _id: 'not covered', at: old },
  ]);
  await items.createIndex({ at: 1 }, { expireAfterSeconds: 3600, partialFilterExpression: { expires: true } });
  await expect.poll(() => items.distinct('_id')).toEqual(['no date', 'not covered', 'young']);
});
