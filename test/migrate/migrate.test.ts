import { BSON } from 'mongodb';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { addRoot, PASSWORD, ROOT } from '../access/harness.js';
import { User } from '../cli/run.js';
import { TestNode } from '../support/node.js';
import { contentsOf, expectSameContents, mixedId } from './support.js';

const nodes = {};
const clients = {};
let databases = 0;

beforeAll(async () => {
  for (const side of ['source', 'target']) {
    nodes[side] = await TestNode.start(['--test-commands']);
    clients[side] = await nodes[side].connect();
  }
});
afterAll(() => Promise.all(Object.values(nodes).map((node) => node.dispose())));

/** A new database on each side, and the commands that migrate it. */
function pair(namespaceOf = (database) => database) {
  const name = `db${++databases}`;
  const user = new User(nodes.target.uri);
  const line = ['migrate', '--from', nodes.source.uri, namespaceOf(name)];
  const [source, target] = [clients.source.db(name), clients.target.db(name)];
  return {
    source,
    target,
    run: (...flags) => user.run(...line, ...flags),
    catchUp: (...flags) => user.json(...line, '--until', 'now', ...flags),
    follow: () => user.start(...line).says('Caught up'),
    expectEqual: () => expectSameContents(target, source),
  };
}

async function failCommand(side, mode, data) {
  const admin = clients[side].db('admin');
  const off = () => admin.command({ configureFailPoint: 'failCommand', mode: 'off' });
  await admin.command({ configureFailPoint: 'failCommand', mode, data });
  onTestFinished(off);
  return off;
}

test('documents that a JavaScript object or a validator would change arrive byte for byte', async () => {
  const { source, catchUp, expectEqual } = pair();
  await source.createCollection('odd', { validator: { ok: true }, changeStreamPreAndPostImages: { enabled: true } });
  const odd = (_id, n) =>
    new Map([
      ['_id', _id],
      ['2', new BSON.Double(n)],
      ['1', BSON.Long.ONE],
      ['$x', 1],
      ['t', new BSON.Timestamp(0n)],
    ]);
  const write = (...documents) =>
    source.command({ insert: 'odd', documents, bypassDocumentValidation: true, bypassEmptyTsReplacement: true });
  await write(odd(1, 1), odd(2, 1));
  expect(await catchUp()).toEqual({ collections: 1, documents: 2, changes: 0 });
  await expectEqual();

  await source.collection('odd').updateOne({ _id: 1 }, { $inc: { 2: 1 } }, { bypassDocumentValidation: true });
  await source.collection('odd').deleteOne({ _id: 2 });
  await write(odd(new BSON.Double(2), 3));
  await source.command({ collMod: 'odd', validator: {}, changeStreamPreAndPostImages: { enabled: false } });
  expect(await catchUp()).toEqual({ collections: 1, documents: 0, changes: 4 });
  expect((await contentsOf(clients.target.db(source.databaseName))).odd.documents).toEqual(
    (await contentsOf(source)).odd.documents,
  );
});

test('it resumes in the middle of a collection, past a unique key that changed hands and _ids of other types', async () => {
  const { source, target, run, catchUp, expectEqual } = pair();
  const items = source.collection('items');
  await items.createIndex({ key: 1 }, { unique: true });
  await items.insertMany(Array.from({ length: 3500 }, (_, n) => ({ _id: mixedId(n), key: n })));
  await failCommand('source', { times: 1 }, { failCommands: ['getMore'], errorCode: 8 });
  expect((await run('--until', 'now')).code).toBe(1);
  expect(await target.collection('items').countDocuments()).toBe(1000);

  // The first document is copied, and the last is not.
  await items.updateOne({ key: 0 }, { $set: { key: -1 } });
  await items.updateOne({ key: 3499 }, { $set: { key: 0 } });
  expect((await catchUp()).documents).toBe(2500);
  await expectEqual();
});

test('collections that exchange their names are renamed and not copied again', async () => {
  const { source, catchUp, expectEqual } = pair();
  for (const name of ['a', 'b']) await source.collection(name).insertOne({ _id: name });
  await catchUp();
  for (const [from, to] of ['ac', 'ba', 'cb']) await source.collection(from).rename(to);
  await source.collection('a').insertOne({ _id: 'later' });
  expect((await catchUp()).documents).toBe(0);
  await expectEqual();
});

test('one collection is followed when it is changed under another name, and when its database is dropped', async () => {
  const { source, target, catchUp, expectEqual } = pair((database) => `${database}.a`);
  await source.collection('a').insertOne({ _id: 1 });
  await source.collection('other').insertOne({ _id: 1 });
  await catchUp();
  await source.collection('a').rename('b');
  await source.collection('b').insertOne({ _id: 2 });
  await source.collection('b').rename('a');
  await catchUp();
  expect(await contentsOf(target)).toEqual({ a: (await contentsOf(source)).a });
  await source.dropDatabase();
  await source.collection('a').insertOne({ _id: 3 });
  await catchUp();
  await expectEqual();
});

test('a change whose event is over 16 MiB is followed', async () => {
  const { source, catchUp, expectEqual } = pair();
  const _id = 'k'.repeat(500_000);
  await source.collection('big').insertOne({ _id });
  await catchUp();
  await source.collection('big').replaceOne({ _id }, { text: 'x'.repeat(16 * 1024 * 1024 - 500_100) });
  expect((await catchUp()).changes).toBe(1);
  await expectEqual();
});

test('TTL indexes and caps delete nothing by themselves until the migration ends', async () => {
  const { source, target, follow, catchUp, expectEqual } = pair();
  // A source that is itself paused stands for one that is late with its own deletes.
  await source.createCollection('log', { capped: true, size: 4096, max: 2 });
  await source.collection('visits').createIndex({ at: 1 }, { expireAfterSeconds: 0 });
  for (const collMod of ['log', 'visits']) await source.command({ collMod, teselaPauseDeletes: true });
  await source.collection('log').insertMany([{ _id: 3 }, { _id: 1 }, { _id: 2 }]);
  await source.collection('visits').insertOne({ at: new Date(0) });
  const run = await follow();

  const witness = clients.target.db('witness').collection('visits');
  await witness.createIndex({ at: 1 }, { expireAfterSeconds: 0 });
  for (const _ of [1, 2]) {
    await witness.insertOne({ at: new Date(0) });
    await expect.poll(() => witness.countDocuments()).toBe(0);
  }
  await expectEqual();
  const { code, stderr } = await run.stop();
  expect(code).toBe(130);
  expect(stderr).toMatch(/delete nothing in .*visits.*--until now/);

  await catchUp();
  await expect.poll(() => target.collection('visits').countDocuments()).toBe(0);
  await target.collection('log').insertOne({ _id: 0 });
  expect(await target.collection('log').find().toArray()).toEqual([{ _id: 2 }, { _id: 0 }]);
});

test('a target that has other data under a name is refused untouched, and an empty collection gives way', async () => {
  const { source, target, run, catchUp, expectEqual } = pair();
  for (const name of ['a', 'b']) await source.collection(name).insertOne({ _id: 1 });
  await target.collection('b').insertOne({ _id: 'mine' });
  const before = await contentsOf(target);
  const checked = await run('--check');
  expect(checked.code).toBe(1);
  expect(checked.stdout).toMatch(/^refused\t\w+\.b\tThe target already has documents.*^stays\tusers\t/ms);
  expect(await run('--until', 'now')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Nothing was migrated'),
  });
  expect(await contentsOf(target)).toEqual(before);

  await target.collection('b').deleteMany({});
  expect((await run('--check')).code).toBe(0);
  await catchUp();
  await expectEqual();
});

test('--check names the index that the target would refuse, whatever its reason', async () => {
  const { source, target, run } = pair();
  await source.collection('a').createIndex({ x: 1 });
  await failCommand('target', 'alwaysOn', { failCommands: ['createIndexes'], errorCode: 115 });
  const { code, stdout } = await run('--check', '--json');
  expect(code).toBe(1);
  expect(JSON.parse(stdout).findings[0]).toMatchObject({
    verdict: 'refused',
    subject: `${source.databaseName}.a index x_1`,
  });
  expect(await contentsOf(target)).toEqual({});
});

test('--compare names each collection, option, index and document that differs', async () => {
  const { source, target, run } = pair();
  for (const db of [source, target])
    await db.collection('a').insertMany([{ _id: 1, x: 1, y: 1 }, { _id: 2, x: 1, y: 1 }, { _id: 3 }]);
  await source.collection('a').insertOne({ _id: 4 });
  await source.collection('a').createIndex({ x: 1 }, { sparse: true });
  await source.createCollection('b');
  await target.collection('a').insertOne({ _id: 5 });
  await target.collection('a').updateOne({ _id: 1 }, { $set: { y: new BSON.Double(1) } });
  await target.collection('a').replaceOne({ _id: 2 }, { y: 1, x: 1 });
  await target.collection('a').createIndex({ x: 1 });
  await target.command({ collMod: 'a', validationAction: 'warn' });
  const { code, stdout } = await run('--compare');
  expect(code).toBe(1);
  expect(stdout.replaceAll(`${source.databaseName}.`, '').trimEnd().split('\n')).toEqual([
    'a\toption\tvalidationAction\tunset in the source, "warn" in the target',
    'a\tindex\tx_1\tsparse is true in the source, unset in the target',
    'a\tdocument\t1\tdiffers in the field y',
    'a\tdocument\t2\thas its fields in another order',
    'a\tdocument\t4\tmissing from the target',
    'a\tdocument\t5\tonly in the target',
    'b\tcollection\t\tmissing from the target',
  ]);
});

test('a second process is refused, and an outage of either side is outlasted', async () => {
  const { source, target, follow, run } = pair();
  await source.createCollection('a');
  const first = await follow();
  expect(await run()).toMatchObject({ code: 1, stderr: expect.stringContaining(`process ${first.process.pid}`) });
  for (const [_id, side] of ['source', 'target'].entries()) {
    await nodes[side].stop('SIGKILL');
    await nodes[side].start(['--test-commands']);
    await source.collection('a').insertOne({ _id });
    await expect.poll(() => target.collection('a').countDocuments()).toBe(_id + 1);
  }
});

test('history that has run out is said so, and --restart copies again', async () => {
  const { source, run, catchUp, expectEqual } = pair();
  await source.collection('a').insertOne({ _id: 1 });
  await catchUp();
  await source.collection('a').insertOne({ _id: 2 });
  const retain = (seconds) =>
    clients.source.db('admin').command({ setClusterParameter: { teselaHistoryRetention: { seconds } } });
  const { operationTime } = await source.command({ ping: 1 });
  await retain(1);
  const oldest = async () => (await clients.source.db('admin').command({ teselaHistory: 1 })).oldestTime.t;
  await expect.poll(oldest).toBeGreaterThan(operationTime.t + 1);
  await retain(3600);
  expect(await run('--until', 'now')).toMatchObject({ code: 4, stderr: expect.stringContaining('--restart') });
  expect((await catchUp('--restart', '--yes')).documents).toBe(2);
  await expectEqual();
});

test('a plain copy cannot be followed later, since it took no position', async () => {
  const { source, run, expectEqual } = pair();
  await source.collection('a').insertOne({ _id: 1 });
  expect((await run('--copy-only')).code).toBe(0);
  await expectEqual();
  expect(await run('--until', 'now')).toMatchObject({ code: 1, stderr: expect.stringContaining('--copy-only') });
});

test('the role read is enough in the source, which is never written to, and its password is not shown', async () => {
  const node = await TestNode.start();
  onTestFinished(() => node.dispose());
  await addRoot(await node.connect());
  const root = await node.connect(ROOT);
  await root.db('guarded').collection('a').insertOne({ _id: 1 });
  await root.db('admin').command({ createUser: 'reader', pwd: PASSWORD, roles: [{ role: 'read', db: 'guarded' }] });
  const from = `mongodb://reader:${encodeURIComponent(PASSWORD)}@127.0.0.1:${node.port}`;
  const user = new User(nodes.target.uri);
  expect((await user.json('migrate', '--from', from, 'guarded', '--until', 'now')).documents).toBe(1);
  expect((await user.json('migrate', '--from', from, 'guarded', '--compare')).documents).toBe(1);
  expect((await user.run('migrate', '--from', from)).stderr).toContain('Name the one to migrate');
  await node.stop();
  const { code, stderr } = await user.run('migrate', '--from', from, 'guarded');
  expect(code).toBe(3);
  expect(stderr).toMatch(/Cannot reach the source at mongodb:\/\/reader:\*+@/);
});

test('once the target is in use, running the migration again does not follow the source into dropping it', async () => {
  const { source, target, run, catchUp } = pair();
  await source.collection('a').insertOne({ _id: 1 });
  await catchUp();
  await target.collection('a').insertOne({ _id: 2 });
  await source.dropDatabase();
  expect(await run()).toMatchObject({ code: 1, stderr: expect.stringContaining('has been written to since') });
  expect(await target.collection('a').countDocuments()).toBe(2);
});

test('a cluster is not migrated into itself', async () => {
  expect((await new User(nodes.source.uri).run('migrate', '--from', nodes.source.uri)).code).toBe(2);
});

test('a collection that is dropped and restored with its UUID is copied again', async () => {
  const { source, catchUp, expectEqual } = pair();
  await source.collection('a').insertMany([{ _id: 1 }, { _id: 2 }]);
  await catchUp();
  const [{ info }] = await source.listCollections().toArray();
  await source.dropCollection('a');
  const creation = { op: 'c', ns: `${source.databaseName}.$cmd`, o: { create: 'a' }, ui: info.uuid };
  await clients.source.db('admin').command({ applyOps: [creation] });
  await source.collection('a').insertOne({ _id: 1 });
  await catchUp();
  await expectEqual();
});
