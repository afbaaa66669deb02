import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { BSON, Timestamp } from 'mongodb';
import { expect, test } from 'vitest';
import { SNAPSHOT_WINDOW_MS } from '../../src/engine/base/limits.js';
import {
  bytesUnder,
  crashAndRestart,
  failureOf,
  idsOf,
  MiB,
  mark,
  operationsOf,
  ownNode,
  replay,
  setParameter,
  times,
} from './harness.js';
import { hostedNode } from './hosted-node.js';

const YEAR_MS = 365 * 24 * 3600 * 1000;

const retain = (client, seconds) => setParameter(client, { teselaHistoryRetention: { seconds } });
const retentionOf = async (client) =>
  (await client.db('admin').command({ getClusterParameter: 'teselaHistoryRetention' })).clusterParameters[0].seconds;

test('retention is a day by default, refuses nonsense, and keeps a new value through a crash', async () => {
  const node = await ownNode().start();
  const client = await node.connect();
  expect(await retentionOf(client)).toBe(86_400);
  for (const seconds of [0, -1, 1.5, '48h', null]) {
    expect(await failureOf(retain(client, seconds))).toMatchObject({ code: 2 });
  }
  await retain(client, 172_800);
  await crashAndRestart(node);
  expect(await retentionOf(await node.connect())).toBe(172_800);
});

test('a token resumes for the whole retention, and then fails with the oldest time and the setting', async () => {
  const { client, pass } = await hostedNode();
  const items = client.db('shop').collection('items');
  await retain(client, 100);
  const start = await mark(client);
  await items.insertOne({ _id: 'old' });
  await pass(60_000);
  await items.insertOne({ _id: 'young' });
  expect(idsOf(await replay(client, items, { resumeAfter: start }))).toEqual(['old', 'young']);

  await pass(45_000);
  const error = await failureOf(replay(client, items, { resumeAfter: start }));
  expect(error).toMatchObject({
    code: 286,
    codeName: 'ChangeStreamHistoryLost',
    errorLabels: ['NonResumableChangeStreamError'],
  });
  expect(error.message).toMatch(/resume point may no longer be in the oplog.*teselaHistoryRetention/);

  // Raising it brings nothing back, and holds the oldest time still.
  await retain(client, 1000);
  const { message } = await failureOf(replay(client, items, { resumeAfter: start }));
  const [t, i] = /oldest resumable time is Timestamp\((\d+), (\d+)\)/.exec(message).slice(1).map(Number);
  expect(idsOf(await replay(client, items, { startAtOperationTime: new Timestamp({ t, i }) }))).toEqual(['young']);
});

test('an open stream that falls out of history fails rather than skips', async () => {
  const { client, pass } = await hostedNode();
  const items = client.db('shop').collection('items');
  const stream = items.watch([], { resumeAfter: await mark(client), batchSize: 1 });
  await items.insertMany(times(3, (_id) => ({ _id })));
  expect((await stream.next()).documentKey._id).toBe(0);
  await retain(client, 5);
  await pass(8000);
  expect(await failureOf(stream.next())).toMatchObject({ code: 286 });
});

test('expired history, deleted documents and the journal all leave the disk', async () => {
  const { client, pass, dataDir } = await hostedNode();
  const [deleted, dropped] = ['deleted', 'dropped'].map((name) => client.db('shop').collection(name));
  for (const items of [deleted, dropped]) await items.insertMany(times(100, () => ({ noise: randomBytes(100_000) })));
  await deleted.deleteMany({});
  await dropped.drop();
  await pass(4000);
  expect(bytesUnder(join(dataDir, 'state/history'))).toBeGreaterThan(19 * MiB);

  await retain(client, 1);
  // A dropped collection stays for as long as a snapshot could read it.
  await pass(160_000);
  await expect.poll(() => bytesUnder(dataDir)).toBeLessThan(MiB / 2);
});

test('history takes less of the disk than its events, even of documents that do not compress', async () => {
  const { client, pass, dataDir } = await hostedNode();
  const items = client.db('shop').collection('items');
  const resumeAfter = await mark(client);
  await items.insertMany(times(2000, () => ({ noise: randomBytes(500) })));
  await pass(4000);
  const events = await replay(client, items, { resumeAfter });
  const eventBytes = events.reduce((bytes, event) => bytes + BSON.calculateObjectSize(event), 0);
  expect(bytesUnder(join(dataDir, 'state/history'))).toBeGreaterThan(2000 * 500);
  expect(bytesUnder(join(dataDir, 'state/history'))).toBeLessThan(eventBytes);
});

test('images leave the disk while their events stay', async () => {
  const { client, pass, dataDir } = await hostedNode();
  const items = await client.db('shop').createCollection('items', { changeStreamPreAndPostImages: { enabled: true } });
  // The images of a larger document would be kept as patches.
  await items.insertOne({ _id: 1, noise: randomBytes(50_000) });
  const options = {
    resumeAfter: await mark(client),
    fullDocumentBeforeChange: 'whenAvailable',
    fullDocument: 'whenAvailable',
  };
  await items.bulkWrite(times(1000, (n) => ({ updateOne: { filter: { _id: 1 }, update: { $set: { n } } } })));
  await pass(4000);
  expect(bytesUnder(join(dataDir, 'state/history'))).toBeGreaterThan(5 * MiB);

  await setParameter(client, { changeStreamOptions: { preAndPostImages: { expireAfterSeconds: 1 } } });
  // The superseded versions take as much room as the images, until they leave the snapshot window.
  await pass(SNAPSHOT_WINDOW_MS + 40_000);
  await expect.poll(() => bytesUnder(dataDir)).toBeLessThan(MiB);
  const events = await replay(client, items, options);
  expect(operationsOf(events)).toEqual(times(1000, () => 'update'));
  for (const event of events) expect(event).toMatchObject({ fullDocument: null, fullDocumentBeforeChange: null });
});

test('a clock that jumps a year, ahead and back, deletes and reorders nothing', async () => {
  const { client, clock, pass } = await hostedNode();
  const items = client.db('shop').collection('items');
  const start = await mark(client);
  for (const [_id, errorMs] of [0, YEAR_MS, -YEAR_MS, 0].entries()) {
    clock.wallErrorMs = errorMs;
    await items.insertOne({ _id });
    await pass(6000);
  }
  // As a machine that was suspended may.
  clock.skip(YEAR_MS);
  await pass(6000);
  const events = await replay(client, items, { resumeAfter: start });
  expect(idsOf(events)).toEqual([0, 1, 2, 3]);
  expect(events.slice(1).every(({ clusterTime }, at) => clusterTime.greaterThan(events[at].clusterTime))).toBe(true);
});

test('the disk of documents comes back after scattered deletes, and after a drop', async () => {
  const { client, engine, pass } = await hostedNode();
  const items = client.db('shop').collection('items');
  const storeBytes = async (waitMs) => {
    await pass(waitMs);
    return engine.core.replica.store.bytes;
  };
  await items.insertMany(times(10_000, (_id) => ({ _id, text: 'x'.repeat(500) })));
  const full = await storeBytes(40_000);
  await items.deleteMany({ _id: { $mod: [2, 0] } });
  await expect.poll(() => storeBytes(10_000)).toBeLessThan(0.6 * full);
  expect(await items.countDocuments({ _id: { $mod: [2, 1] }, text: /^x{500}$/ })).toBe(5000);
  await items.drop();
  await expect.poll(() => storeBytes(30_000)).toBeLessThan(0.05 * full);
});
