import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import {
  begin,
  bytesUnder,
  crashAndRestart,
  MiB,
  mark,
  ownNode,
  replay,
  seededRandom,
  setParameter,
  times,
} from '../node/harness.js';
import { inTransaction, read, stage } from './support.js';

const REQUIRED = { fullDocument: 'required', fullDocumentBeforeChange: 'required' };
const images = (enabled) => ({ changeStreamPreAndPostImages: { enabled } });
const setImages = (client, enabled) => setParameter(client, { teselaImages: { enabled } });

async function startShop() {
  const node = await ownNode().start();
  const client = await node.connect();
  return { node, client, db: client.db('shop'), orders: client.db('shop').collection('orders') };
}

test('the switch reaches present and future collections, but not those that have chosen', async () => {
  const { client, db } = await startShop();
  await db.createCollection('present');
  await db.createCollection('refusing', images(false));
  await db.createCollection('insisting', images(true));
  await db.collection('refusing').createIndex({ n: 1 });
  await setImages(client, true);
  await db.createCollection('future');
  await db.createCollection('future', images(true));
  await db.createCollection('modified');
  await db.command({ collMod: 'modified', ...images(false) });

  const keeping = async () => {
    const resumeAfter = await mark(client);
    const collections = await db.listCollections().toArray();
    for (const { name } of collections) {
      await db.collection(name).insertOne({ _id: 1 });
      await db.collection(name).deleteOne({ _id: 1 });
    }
    const events = await replay(client, db, { resumeAfter, fullDocumentBeforeChange: 'whenAvailable' });
    const names = events.filter((event) => event.fullDocumentBeforeChange).map(({ ns }) => ns.coll);
    for (const { name, options } of collections) expect(options).toEqual(names.includes(name) ? images(true) : {});
    return names;
  };
  expect(await keeping()).toEqual(['future', 'insisting', 'present']);
  await setImages(client, false);
  expect(await keeping()).toEqual(['insisting']);
});

test('no write that is under way at the switch commits without its images', async () => {
  const { client, db, orders } = await startShop();
  await orders.insertOne({ _id: 1 });
  const [updating, creating] = [begin(client), begin(client)];
  await orders.updateOne({ _id: 1 }, { $set: { n: 1 } }, { session: updating });
  await db.collection('fresh').insertOne({ _id: 1 }, { session: creating });
  await db.collection('fresh').updateOne({ _id: 1 }, { $set: { n: 1 } }, { session: creating });
  await setImages(client, true);
  const resumeAfter = await mark(client);

  await expect(updating.commitTransaction()).rejects.toMatchObject({ errorLabels: ['TransientTransactionError'] });
  await creating.commitTransaction();
  expect((await replay(client, db, { resumeAfter, ...REQUIRED }))[1].fullDocumentBeforeChange).toEqual({ _id: 1 });
});

test('a small update of a large document costs little, and has exact images through restarts', async () => {
  const { node, client, orders } = await startShop();
  await setImages(client, true);
  // Many segments, so that chains cross them.
  await setParameter(client, { teselaRangeSize: { bytes: MiB } });
  const resumeAfter = await mark(client);
  const random = seededRandom(5);
  const scans = times(2, () => randomBytes(128 * 1024).toString('hex'));
  await orders.insertMany(scans.map((scan, _id) => ({ _id, n: 0, scan })));
  const bump = (options = {}) => orders.updateOne({ _id: random(2) }, { $inc: { n: 1 } }, options);
  for (let turn = 0; turn < 100; turn++) {
    await Promise.all([bump(), bump()]);
    await inTransaction(client, (session) => bump({ session }).then(() => bump({ session })));
    if (turn === 80) await crashAndRestart(node);
  }
  await node.stop();
  // Whole images would take 200 MiB.
  expect(bytesUnder(join(node.dataDir, 'state/history'))).toBeLessThan(4 * MiB);
  await node.start();

  const check = (events) => {
    for (const { documentKey, fullDocument, fullDocumentBeforeChange: before, updateDescription } of events) {
      const { n } = updateDescription.updatedFields;
      expect([before.n, fullDocument.n]).toEqual([n - 1, n]);
      expect(before.scan === scans[documentKey._id] && fullDocument.scan === before.scan).toBe(true);
    }
    return events.length;
  };
  const tokens = (await replay(client, orders, { resumeAfter })).map(({ _id }) => _id);
  expect(check(await read(client, orders, [], { resumeAfter: tokens[200], ...REQUIRED }, 3))).toBe(3);
  expect(check(await replay(client, orders, { resumeAfter: tokens[1], ...REQUIRED }))).toBe(400);
  const live = await read(client, orders, [stage({ live: { n: 7 } })], { resumeAfter });
  expect(live.map((event) => event.live).sort()).toEqual(['enter', 'enter', 'leave', 'leave']);
});

test('an image outlives the event that it is worked out from, and then both leave the disk', async () => {
  const { node, client, orders } = await startShop();
  await setImages(client, true);
  await setParameter(client, { teselaRangeSize: { bytes: 64 * 1024 } });
  const scan = randomBytes(128 * 1024).toString('hex');
  await orders.insertOne({ _id: 1, n: 0, scan });
  const resumeAfter = await mark(client);
  await client.db('admin').command({ teselaAck: 'holder', token: resumeAfter });
  await orders.updateOne({ _id: 1 }, { $inc: { n: 1 } });
  await setParameter(client, { teselaHistoryRetention: { seconds: 1 } });
  const oldest = async () => await client.db('admin').command({ teselaToken: resumeAfter });
  await expect
    .poll(async () => oldest().then(({ oldestTime, clusterTime }) => oldestTime.greaterThan(clusterTime)))
    .toBe(true);
  await node.stop();
  await node.start();

  const [event] = await replay(client, orders, { resumeAfter, ...REQUIRED });
  expect(event.fullDocumentBeforeChange.scan === scan).toBe(true);
  await client.db('admin').command({ teselaDropConsumer: 'holder' });
  await expect.poll(() => bytesUnder(join(node.dataDir, 'state/history'))).toBe(0);
});
