import { spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { MaxKey, MinKey } from 'mongodb';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Scrubber } from '../../src/engine/services/placement/scrubber.js';
import { SegmentFiles } from '../../src/engine/storage/history/archive/files.js';
import { TestNode } from '../support/node.js';
import {
  begin,
  bytesUnder,
  crashAndRestart,
  failureOf,
  idsOf,
  MiB,
  mark,
  operationsOf,
  replay,
  seededRandom,
  setParameter,
  sharedNode,
  take,
  times,
  together,
  watchNow,
} from './harness.js';
import { hostedNode } from './hosted-node.js';

// Situations in which people who run change streams elsewhere have lost events, stalled or been unable to resume.

const shared = sharedNode();
const IMAGES = { changeStreamPreAndPostImages: { enabled: true } };
const SPLIT = [{ $changeStreamSplitLargeEvent: {} }];

async function restart() {
  await crashAndRestart(shared.node);
  shared.client = await shared.node.connect();
  shared.db = shared.client.db(shared.db.databaseName);
  return shared;
}

test.each(['others are busy', 'the whole cluster is idle'])(
  "a quiet collection's position does not age out while %s",
  async (setting) => {
    const { client, pass } = await hostedNode();
    const [quiet, busy] = ['quiet', 'busy'].map((name) => client.db('shop').collection(name));
    await setParameter(client, { teselaHistoryRetention: { seconds: 60 } });
    const stream = await watchNow(quiet, [], { maxAwaitTimeMS: 1 });
    const first = stream.resumeToken;
    for (let round = 0; round < 8; round++) {
      if (setting === 'others are busy') await busy.insertOne({});
      await pass(10_000);
      expect(await stream.tryNext()).toBeNull();
    }
    await quiet.insertOne({ _id: 1 });
    expect(idsOf(await replay(client, quiet, { resumeAfter: stream.resumeToken }))).toEqual([1]);
    expect(await failureOf(replay(client, quiet, { resumeAfter: first }))).toMatchObject({ code: 286 });
  },
);

/** A node on a disk of that size: a real one where mounting is allowed, and otherwise one that the store is told of. */
async function nodeOnSmallDisk(totalBytes) {
  const node = new TestNode();
  const isMounted = spawnSync('mount', ['-t', 'tmpfs', '-o', `size=${totalBytes}`, 'tmpfs', node.dataDir]).status === 0;
  onTestFinished(async () => {
    if (isMounted) spawnSync('umount', ['--lazy', node.dataDir]);
    await node.dispose();
  });
  if (isMounted) return { client: await (await node.start()).connect(), dataDir: node.dataDir };
  const { client, engine, dataDir } = await hostedNode();
  vi.spyOn(engine.core.replica.store, 'disk', 'get').mockImplementation(() => ({
    totalBytes,
    freeBytes: totalBytes - bytesUnder(dataDir),
  }));
  return { client, dataDir };
}

test('the status says while a full disk refuses writes and index builds', async () => {
  const { client, dataDir } = await nodeOnSmallDisk(64 * MiB);
  const refusal = async () => (await client.db('admin').command({ teselaStatus: 1 })).writeRefusal ?? 'none';
  const items = client.db('shop').collection('items');
  await items.insertOne({ word: 'one' });
  writeFileSync(join(dataDir, 'ballast'), Buffer.alloc(56 * MiB));
  await expect.poll(refusal).toContain('disk is nearly full');
  // The room that the first insert measured counts until the next tick.
  await expect.poll(() => items.insertOne({}).catch(({ code }) => code)).toBe(14031);
  expect(await failureOf(items.createIndex({ word: 1 }))).toMatchObject({ code: 14031 });
  rmSync(join(dataDir, 'ballast'));
  await expect.poll(refusal).toBe('none');
});

test('a burst that fills the disk while a consumer is stopped is refused, and costs no history', async () => {
  const { client, dataDir } = await nodeOnSmallDisk(64 * MiB);
  const ballast = join(dataDir, 'ballast');
  writeFileSync(ballast, Buffer.alloc(32 * MiB));
  const items = client.db('shop').collection('items');
  const resumeAfter = await mark(client);
  const insert = (_id) => items.insertOne({ _id, words: times(200, (at) => `${at}`.padEnd(500)) });
  let count = 0;
  const refusal = await failureOf(
    (async () => {
      for (; count < 1000; count++) await insert(count);
    })(),
  );
  expect(refusal).toMatchObject({
    code: 14031,
    message: expect.stringMatching(/disk is nearly full.*history-retention/),
  });
  expect(count).toBeGreaterThan(20);
  expect(idsOf(await replay(client, items, { resumeAfter }, [{ $unset: 'fullDocument' }]))).toEqual(
    times(count, (id) => id),
  );

  expect(await items.deleteOne({ _id: 0 })).toMatchObject({ deletedCount: 1 });
  rmSync(ballast);
  expect(await insert(count)).toMatchObject({ insertedId: count });
});

test('a resume behind many changes to other collections reads only what it watches', async () => {
  const { client, engine } = await hostedNode();
  const db = client.db('shop');
  const resumeAfter = await mark(client);
  const names = times(50, (at) => `quiet${at}`);
  for (const [at, name] of names.entries()) {
    await db.collection(name).insertOne({ _id: at });
    await db.collection('busy').insertMany(times(40, () => ({ noise: randomBytes(25_000) })));
  }
  // The last events would reach the files in the storage thread's own time.
  await engine.core.checkpoint();
  expect(engine.core.replica.history.archive.files.bytes('events')).toBeGreaterThan(40 * MiB);

  // The scrubber reads everything, in its own time.
  vi.spyOn(Scrubber.prototype, 'checkHistory').mockReturnValue();
  const reads = vi.spyOn(SegmentFiles.prototype, 'read');
  onTestFinished(() => void vi.restoreAllMocks());
  expect(idsOf(await replay(client, db.collection('quiet0'), { resumeAfter }))).toEqual([0]);
  expect(idsOf(await replay(client, client, { resumeAfter }, [{ $match: { 'ns.coll': { $in: names } } }]))).toEqual(
    times(50, (id) => id),
  );
  expect(await replay(client, db, { resumeAfter }, [{ $match: { operationType: 'delete' } }])).toEqual([]);
  const bytesRead = reads.mock.results.reduce((total, { value }) => total + (value?.length ?? 0), 0);
  expect(bytesRead).toBeGreaterThan(0);
  // Two events of each quiet collection, and not one of the busy one's.
  expect(Math.max(...reads.mock.results.map(({ value }) => value?.length ?? 0))).toBeLessThan(1000);
  expect(bytesRead).toBeLessThan(50 * 1000);
});

test('a long scan returns what it has, with an advanced token', async () => {
  const { client, clock } = await hostedNode();
  const items = client.db('shop').collection('items');
  const resumeAfter = await mark(client);
  await items.insertMany(times(3000, (_id) => ({ _id })));
  // A slow machine: each reading of the clock finds it later.
  const { monotonicMs } = clock;
  let delayMs = 0;
  clock.monotonicMs = () => monotonicMs() + 4 * delayMs++;
  const pipeline = [{ $match: { $expr: { $gte: ['$fullDocument._id', 2999] } } }];
  const { cursor } = await client
    .db('shop')
    .command({ aggregate: 'items', pipeline: [{ $changeStream: { resumeAfter } }, ...pipeline], cursor: {} });
  expect(cursor.firstBatch).toEqual([]);
  const rest = await replay(client, items, { resumeAfter: cursor.postBatchResumeToken });
  expect(rest.length).toBeLessThan(3000);
  expect(idsOf(rest).at(-1)).toBe(2999);
});

test("a changed filter that no longer matches the token's event still resumes", async () => {
  const { client, db } = shared;
  const start = await mark(client);
  await db.collection('items').insertOne({ _id: 1 });
  await db.collection('items').deleteOne({ _id: 1 });
  const [insert, deletion] = await replay(client, db, { resumeAfter: start });
  for (const filter of [{ operationType: 'delete' }, { fullDocument: { $exists: false } }]) {
    expect(await replay(client, db, { resumeAfter: insert._id }, [{ $match: filter }])).toEqual([deletion]);
  }
});

test('a resume after each event of a 100-write transaction gives exactly the remainder, from memory and from disk', async () => {
  const start = await mark(shared.client);
  const session = begin(shared.client);
  for (let _id = 0; _id < 100; _id++) await shared.db.collection(`items${_id % 3}`).insertOne({ _id }, { session });
  await session.commitTransaction();
  const events = await replay(shared.client, shared.db, { resumeAfter: start });
  expect(idsOf(events)).toEqual(times(100, (id) => id));

  const check = async ({ client, db }) => {
    for (const [at, { _id }] of events.entries()) {
      expect(idsOf(await replay(client, db, { resumeAfter: _id }))).toEqual(idsOf(events.slice(at + 1)));
    }
    expect(await replay(client, db, { startAtOperationTime: events[99].clusterTime })).toEqual(events);
  };
  await check(shared);
  await check(await restart());
});

async function writeOversizeEvent({ client, db }) {
  const items = await db.createCollection('items', IMAGES);
  await items.insertOne({ _id: 1, text: 'a'.repeat(9 * MiB) });
  const resumeAfter = await mark(client);
  await items.insertOne({ _id: 'before' });
  await items.updateOne({ _id: 1 }, { $set: { text: 'b'.repeat(9 * MiB) } });
  await items.insertOne({ _id: 'after' });
  return { resumeAfter, options: { fullDocument: 'required', fullDocumentBeforeChange: 'required' } };
}

test('an event over 16 MiB without the split stage names its token, so that a reader can step past it', async () => {
  const { client, db } = shared;
  const { resumeAfter, options } = await writeOversizeEvent(shared);
  const stream = db.watch([], { resumeAfter, ...options });
  expect(idsOf(await take(stream, 1))).toEqual(['before']);
  const error = await failureOf(stream.next());
  expect(error.code).toBe(10334);
  const [, _data] = /_data: "(\w+)"/.exec(error.message);
  expect(idsOf(await replay(client, db, { resumeAfter: { _data }, ...options }))).toEqual(['after']);
});

test('a resume between two fragments, even after a restart, gives the next fragment', async () => {
  const { resumeAfter, options } = await writeOversizeEvent(shared);
  const outline = (events) => events.map((event) => [event._id._data, event.splitEvent, Object.keys(event)]);
  const events = await replay(shared.client, shared.db, { resumeAfter, ...options }, SPLIT);
  expect(events.map((event) => event.splitEvent?.fragment)).toEqual([undefined, 1, 2, 3, undefined]);
  const { client, db } = await restart();
  for (const at of [1, 2, 3]) {
    expect(outline(await replay(client, db, { resumeAfter: events[at]._id, ...options }, SPLIT))).toEqual(
      outline(events.slice(at + 1)),
    );
  }
  expect(await failureOf(replay(client, db, { resumeAfter: events[1]._id }, SPLIT))).toMatchObject({ code: 280 });
});

test('images switched on and off midway, or expired, are null when optional and error 47 when required', async () => {
  const { client, pass } = await hostedNode();
  const db = client.db('shop');
  const items = db.collection('items');
  await items.insertOne({ _id: 1, n: 0 });
  const start = await mark(client);
  for (const enabled of [false, true, false]) {
    await db.command({ collMod: 'items', changeStreamPreAndPostImages: { enabled } });
    await items.updateOne({ _id: 1 }, { $inc: { n: 1 } });
  }
  const read = (resumeAfter, mode) => replay(client, items, { resumeAfter, fullDocumentBeforeChange: mode });
  const imagesOf = (events) => events.map((event) => event.fullDocumentBeforeChange);
  const events = await read(start, 'whenAvailable');
  expect(imagesOf(events)).toEqual([null, { _id: 1, n: 1 }, null]);
  const NOT_FOUND = { code: 47, errorLabels: [], message: expect.stringContaining('pre-image was not found') };
  expect(await failureOf(read(start, 'required'))).toMatchObject(NOT_FOUND);

  const next = () => items.watch([], { resumeAfter: events[0]._id, fullDocumentBeforeChange: 'required' }).next();
  expect(await next()).toEqual(events[1]);
  await setParameter(client, { changeStreamOptions: { preAndPostImages: { expireAfterSeconds: 5 } } });
  await pass(8000);
  expect(imagesOf(await read(start, 'whenAvailable'))).toEqual([null, null, null]);
  expect(await failureOf(next())).toMatchObject(NOT_FOUND);
});

function applyDescription(before, { updatedFields, removedFields, truncatedArrays }) {
  const after = structuredClone(before);
  const at = (path, change) => {
    const steps = path.split('.');
    const last = steps.pop();
    change(
      steps.reduce((inner, step) => inner[step], after),
      last,
    );
  };
  for (const { field, newSize } of truncatedArrays) at(field, (parent, name) => parent[name].splice(newSize));
  for (const path of removedFields) at(path, (parent, name) => delete parent[name]);
  for (const [path, value] of Object.entries(updatedFields)) {
    at(path, (parent, name) => Object.assign(parent, { [name]: value }));
  }
  return after;
}

test('the description of a random update, shrinking arrays included, turns its pre-image into its post-image', async () => {
  const { client, db } = shared;
  const items = await db.createCollection('items', IMAGES);
  await items.insertOne({ _id: 1, list: times(20, (n) => n), inner: {}, text: 'x'.repeat(500) });
  const resumeAfter = await mark(client);
  const random = seededRandom(13);
  const updates = [
    () => ({ $push: { list: { $each: times(6, () => random(9)), $position: random(30) } } }),
    () => ({ $pull: { list: random(9) } }),
    () => ({ $pop: { list: 1 }, $inc: { [`inner.n${random(3)}.count`]: 1 } }),
    () => ({ $set: { [`list.${random(25)}`]: { n: random(9) } }, $unset: { [`inner.n${random(3)}`]: 1 } }),
    () => ({ $rename: { 'inner.n0': 'inner.n1' } }),
    () => [{ $set: { list: { $slice: ['$list', 5 + random(20)] }, 'inner.size': { $size: '$list' } } }],
    () => [{ $set: { list: { $concatArrays: ['$list', [random(9)]] } } }, { $unset: 'inner.size' }],
  ];
  await items.bulkWrite(
    times(400, () => ({ updateOne: { filter: { _id: 1 }, update: updates[random(updates.length)]() } })),
  );
  const events = await replay(client, items, {
    resumeAfter,
    fullDocument: 'required',
    fullDocumentBeforeChange: 'required',
  });
  expect(events.some((event) => event.updateDescription.truncatedArrays.length > 0)).toBe(true);
  for (const { fullDocumentBeforeChange, updateDescription, fullDocument } of events) {
    expect(JSON.stringify(applyDescription(fullDocumentBeforeChange, updateDescription))).toBe(
      JSON.stringify(fullDocument),
    );
  }
});

test('a document that expires through a TTL index gives one delete event', async () => {
  const { client, pass } = await hostedNode();
  const items = client.db('shop').collection('items');
  await items.createIndex({ at: 1 }, { expireAfterSeconds: 100 });
  await items.insertOne({ _id: 1, at: new Date() });
  const resumeAfter = await mark(client);
  await pass(50_000);
  expect(await items.countDocuments()).toBe(1);
  await pass(70_000);
  expect(operationsOf(await replay(client, items, { resumeAfter }))).toEqual(['delete']);
});

test('a stream gets every write begun after it opened and none acknowledged before, though the clock falls behind', async () => {
  const { client, clock } = await hostedNode();
  const items = client.db('shop').collection('items');
  for (let round = 0; round < 5; round++) {
    await items.insertOne({ _id: `before ${round}` });
    const stream = await watchNow(items, [], { maxAwaitTimeMS: 1 });
    clock.wallErrorMs -= 60_000;
    await items.insertOne({ _id: `after ${round}` });
    expect(idsOf(await take(stream, 1))).toEqual([`after ${round}`]);
  }
});

test('a node that dies holding locks, and whose ranges are then merged, stalls nothing', async () => {
  const before = shared.db.collection('items');
  await before.insertMany([{ _id: 1 }, { _id: 9 }]);
  await shared.db.admin().command({ split: before.namespace, middle: { _id: 5 } });
  const resumeAfter = await mark(shared.client);
  await before.updateMany({}, { $set: { by: 'the dead' } }, { session: begin(shared.client) });

  const { client, db } = await restart();
  const items = db.collection('items');
  await db.admin().command({ mergeChunks: items.namespace, bounds: [{ _id: new MinKey() }, { _id: new MaxKey() }] });
  await items.updateMany({}, { $set: { by: 'the living' } });
  const events = await replay(client, items, { resumeAfter });
  expect(events.map((event) => event.updateDescription.updatedFields.by)).toEqual(['the living', 'the living']);
});

test('a collection of many ranges dropped under writes, then made again, gives one drop after all its writes', async () => {
  const { client, db } = shared;
  const items = await db.createCollection('items');
  for (let _id = 20; _id < 400; _id += 20) await db.admin().command({ split: items.namespace, middle: { _id } });
  const resumeAfter = await mark(client);
  await together(8, async (writer) => {
    for (let round = 0; round < 50; round++) {
      if (writer === 0 && round === 25) await items.drop();
      await items.insertOne({ _id: 50 * writer + round });
    }
  });
  const old = await replay(client, items, { resumeAfter });
  expect(operationsOf(old.slice(-2))).toEqual(['drop', 'invalidate']);
  const [create, ...fresh] = await replay(client, items, { startAfter: old.at(-1)._id, showExpandedEvents: true });
  expect(create.operationType).toBe('create');
  const sorted = (ids) => ids.sort((a, b) => a - b);
  expect(sorted(idsOf(fresh))).toEqual(await items.distinct('_id'));
  expect(sorted(idsOf([...old.slice(0, -2), ...fresh]))).toEqual(times(400, (id) => id));
});

test('a filter on document fields sees updates and deletes through images', async () => {
  const { client, db } = shared;
  const items = await db.createCollection('items', IMAGES);
  const options = { resumeAfter: await mark(client), fullDocument: 'required', fullDocumentBeforeChange: 'required' };
  await items.insertMany([
    { _id: 1, city: 'Soria' },
    { _id: 2, city: 'Teruel' },
  ]);
  await items.updateMany({}, { $set: { paid: true } });
  await items.deleteMany({});
  const filter = { $or: [{ 'fullDocument.city': 'Soria' }, { 'fullDocumentBeforeChange.city': 'Soria' }] };
  expect(operationsOf(await replay(client, items, options, [{ $match: filter }]))).toEqual([
    'insert',
    'update',
    'delete',
  ]);
});
