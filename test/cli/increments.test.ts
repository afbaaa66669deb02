import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { mark, ownNode, replay, seededRandom, setParameter, times } from '../node/harness.js';
import { inTransaction } from '../streams/support.js';
import { User } from './run.js';

async function startShop() {
  const node = await ownNode().start();
  const client = await node.connect();
  return { node, client, user: new User(node.uri), orders: client.db('shop').collection('orders') };
}

async function restore(user, ...flags) {
  const node = ownNode();
  await user.json('restore', 'copy', '--data-dir', node.dataDir, ...flags);
  return (await node.start()).connect();
}

/** Every collection's definition and bytes, read in its own order and through each index. */
async function survey(client) {
  const state = {};
  for (const name of ['shop', 'admin']) {
    for (const info of await client.db(name).listCollections().toArray()) {
      const collection = client.db(name).collection(info.name);
      const read = async (filter, options) =>
        (await collection.find(filter, { raw: true, ...options }).toArray()).map((bytes) =>
          Buffer.from(bytes).toString('base64'),
        );
      const indexes = info.type === 'view' ? [] : await collection.indexes();
      // Only a planner that knows of the arrays finds these.
      const spanning = { tags: { $gt: 1, $lt: 1 } };
      state[collection.namespace] = {
        info: JSON.stringify(info),
        indexes,
        count: await collection.estimatedDocumentCount(),
        documents: await read({}),
        indexed: await Promise.all(indexes.map((index) => read({}, { hint: index.name }))),
        spanning: await read(spanning, { sort: { _id: 1 } }),
      };
    }
  }
  return state;
}

function randomChanges(client, random) {
  const db = client.db('shop');
  const name = () => ['a', 'b', 'c'][random(3)];
  const some = () => db.collection(name());
  const _id = () => random(12);
  const fields = () => ({ n: random(5), tags: times(random(3), () => random(3)), deep: { 0: { x: random(3) } } });
  const writes = [
    (options) => some().replaceOne({ _id: _id() }, fields(), { upsert: true, ...options }),
    (options) =>
      some().bulkWrite(
        times(6, () => ({ replaceOne: { filter: { _id: _id() }, replacement: fields(), upsert: true } })),
        options,
      ),
    (options) => some().updateMany({}, { $inc: { 'deep.0.x': 1 }, $push: { tags: random(3) } }, options),
    (options) => some().updateOne({}, { $rename: { n: 'm' }, $unset: { deep: 1 } }, options),
    (options) => some().updateMany({}, [{ $set: { tags: { $slice: ['$tags', 1] }, n: 1 } }], options),
    (options) => some().deleteOne({ _id: _id() }, options),
  ];
  const write = (options) => writes[random(writes.length)](options);
  const others = [
    () => inTransaction(client, (session) => write({ session }).then(() => write({ session }))),
    () => some().createIndex({ tags: 1 }),
    () => some().createIndex({ n: -1 }, { sparse: true }),
    () => some().dropIndexes(),
    () => db.command({ collMod: name(), validator: { n: { $ne: -random(9) - 1 } } }),
    () => some().rename(name(), { dropTarget: true }),
    () =>
      some()
        .aggregate([{ $out: name() }])
        .toArray(),
    () => some().drop(),
    () => db.collection('log').insertOne({ _id: -random(1000) }),
    () =>
      client
        .db('admin')
        .collection('notes')
        .updateOne({ _id: 1 }, { $inc: { n: 1 } }, { upsert: true }),
  ];
  // A collection that is not there refuses some of them.
  return () =>
    (random(2) ? write() : others[random(others.length)]()).catch((error) => expect(error.name).toMatch(/^Mongo/));
}

test.for([1, 2])('seed %i: a restore to a random commit equals the cluster after that commit', async (seed) => {
  const { client, user } = await startShop();
  const random = seededRandom(seed * 104_729);
  const change = randomChanges(client, random);
  await client.db('shop').createCollection('log', { capped: true, size: 4096, max: 3 });
  await setParameter(client, { teselaImages: { enabled: seed === 2 } });
  for (let turn = 0; turn < 20; turn++) await change();
  const start = await mark(client);
  expect(await user.json('backup', 'copy')).toMatchObject({ incremental: false });
  await client.db('shop').createCollection('recent', { viewOn: 'a', pipeline: [{ $match: { n: 1 } }] });

  const moments = [];
  for (let round = 0; round < 3; round++) {
    const chosen = random(60);
    for (let turn = 0; turn < 60; turn++) {
      await change();
      if (turn === chosen) moments.push({ token: await mark(client), state: await survey(client) });
    }
    expect(await user.json('backup', 'copy')).toMatchObject({ incremental: true });
  }
  const events = await replay(client, client, { resumeAfter: start, showExpandedEvents: true });

  expect(await survey(await restore(user))).toEqual(await survey(client));
  for (const { token, state } of moments) {
    const restored = await restore(user, '--until', token._data);
    expect(await survey(restored)).toEqual(state);
    const kept = await replay(restored, restored, { resumeAfter: start, showExpandedEvents: true });
    expect(kept).toEqual(events.filter(({ _id }) => _id._data < token._data));
  }
});

test('restores to a time, with the users and settings of the last backup before it', async () => {
  const { node, client, user, orders } = await startShop();
  await user.json('backup', 'copy');
  await setParameter(client, { teselaHistoryRetention: { seconds: 7200 } });
  await user.json('backup', 'copy');
  const resumeAfter = await mark(client);
  await setParameter(client, { teselaHistoryRetention: { seconds: 9000 } });
  await orders.insertOne({ _id: 1 });
  await client.db('admin').command({ createUser: 'root', pwd: 'secret', roles: ['root'] });
  const root = await node.connect({ auth: { username: 'root', password: 'secret' } });
  await root.db('shop').collection('orders').insertOne({ _id: 2 });
  await user.json('backup', 'copy', '--uri', node.uri.replace('//', '//root:secret@'));
  const [first, second] = await replay(root, root, { resumeAfter });

  const restored = await restore(user, '--until', first.wallTime.toISOString());
  expect(await restored.db('shop').collection('orders').find().toArray()).toEqual([{ _id: 1 }]);
  const { clusterParameters } = await restored.db('admin').command({ getClusterParameter: 'teselaHistoryRetention' });
  expect(clusterParameters[0].seconds).toBe(7200);
  await expect(restored.watch([], { resumeAfter: second._id }).tryNext()).rejects.toMatchObject({ code: 280 });
  await expect((await restore(user)).db('shop').collection('orders').findOne()).rejects.toMatchObject({ code: 13 });
  for (const until of ['2001-01-01', '+1h']) {
    const refusal = await user.run('restore', 'copy', '--data-dir', 'never', '--until', until);
    expect(refusal).toMatchObject({ code: 1, stderr: expect.stringContaining('does not cover that moment') });
  }
  expect(existsSync(join(user.home, 'never'))).toBe(false);
});

test('adds only what is new, survives an interrupted or damaged part, and takes a new base after a gap', async () => {
  const { client, user, orders } = await startShop();
  const count = async (...flags) => (await restore(user, ...flags)).db('shop').collection('orders').countDocuments();
  await orders.insertMany(times(2000, (_id) => ({ _id, padding: String(Math.random()).repeat(20) })));
  await user.json('backup', 'copy');
  await orders.insertOne({ _id: -1 });
  const early = await mark(client);
  const { bytes, time } = await user.json('backup', 'copy');
  expect(bytes).toBeLessThan(2000);

  // What a backup leaves when it is killed.
  mkdirSync(join(user.home, 'copy/later/00000002'));
  writeFileSync(join(user.home, 'copy/later/00000002/changes'), 'half');
  writeFileSync(join(user.home, 'copy/backup.incomplete'), '');
  await user.json('restore', 'copy', '--check');
  await orders.insertOne({ _id: -2 });
  await user.json('backup', 'copy');
  expect(readdirSync(join(user.home, 'copy')).sort()).toEqual(['backup.json', 'later', 'n1']);

  const lost = await mark(client);
  await orders.insertOne({ _id: -3 });
  await setParameter(client, { teselaHistoryRetention: { seconds: 1 } });
  await expect.poll(async () => (await client.db('admin').command({ teselaToken: lost })).resumes).toBe(false);
  expect(await user.run('backup', 'copy')).toMatchObject({ code: 0, stderr: expect.stringContaining('has a gap') });
  expect((await user.json('restore', 'copy', '--check')).covers).toHaveLength(2);

  const changes = join(user.home, 'copy/later/00000002/changes');
  writeFileSync(changes, readFileSync(changes).reverse());
  expect((await user.run('restore', 'copy', '--check')).stderr).toContain('does not match its checksum');
  expect([await count('--until', early._data), await count()]).toEqual([2001, 2003]);
  expect(await count('--until', JSON.stringify(time))).toBe(2001);

  const other = await ownNode().start();
  expect((await user.run('backup', 'copy', '--uri', other.uri)).stderr).toContain('holds a backup of the cluster');
});
