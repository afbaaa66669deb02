import { createHash } from 'node:crypto';
import {
  appendFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Timestamp } from 'mongodb';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { Backup } from '../../src/cli/backup/restore.js';
import { TestCluster } from '../support/cluster.js';
import { scratchDirectory, TestNode } from '../support/node.js';
import { tokenOf } from '../support/workload.js';
import { User } from './run.js';

const ACCOUNTS = 20;
const accountsOf = (client) => client.db('bank').collection('accounts');

/** Transfers in transactions, beside inserts and deletes, until the function that it returns is called. */
function startLoad(client) {
  const accounts = accountsOf(client);
  let isRunning = true;
  const repeat = async (work) => {
    for (let turn = 0; isRunning; turn++) await Promise.all([work(turn), sleep(2)]);
  };
  const transfer = (turn) => async (session) => {
    await accounts.updateOne({ _id: turn % ACCOUNTS }, { $inc: { balance: -turn } }, { session });
    await accounts.updateOne({ _id: (7 * turn + 1) % ACCOUNTS }, { $inc: { balance: turn } }, { session });
  };
  const loops = Promise.all([
    repeat((turn) => client.withSession((session) => session.withTransaction(transfer(turn)))),
    repeat(async (turn) => {
      await accounts.insertOne({ _id: 1000 + turn, balance: 0, padding: 'x'.repeat(20_000) });
      if (turn % 3 === 0) await accounts.deleteOne({ _id: 1000 + turn / 3 });
    }),
  ]);
  return () => {
    isRunning = false;
    return loops;
  };
}

/** The events after a token, up to a marker that this writes. */
async function eventsAfter(client, resumeAfter, marker) {
  await accountsOf(client).insertOne({ _id: marker });
  const events = [];
  for await (const event of accountsOf(client).watch([], { resumeAfter })) {
    events.push(event);
    if (event.documentKey._id === marker) break;
  }
  return events;
}

function replay(events) {
  const documents = new Map();
  for (const { operationType, documentKey, fullDocument, updateDescription } of events) {
    const old = documents.get(documentKey._id);
    if (operationType === 'delete') documents.delete(documentKey._id);
    else documents.set(documentKey._id, fullDocument ?? { ...old, ...updateDescription.updatedFields });
  }
  return [...documents.values()].sort((a, b) => a._id - b._id);
}

async function restored(user, directory) {
  const node = new TestNode();
  onTestFinished(() => node.dispose());
  const { clusterId } = await user.json('restore', directory, '--data-dir', node.dataDir);
  return { node, clusterId };
}

const resume = (client, resumeAfter) => accountsOf(client).watch([], { resumeAfter }).tryNext();
const LATER = { code: 280, message: expect.stringContaining('later than the backup') };

test('a backup under load, through a node that holds nothing, restores to a state that its stream passed through', async () => {
  const cluster = await TestCluster.start({ size: 1 });
  onTestFinished(() => cluster.dispose());
  // No node holds everything, and history is in many segments.
  await cluster.command({ setClusterParameter: { teselaReplicas: { count: 1 } } });
  await cluster.command({ setClusterParameter: { teselaRangeSize: { bytes: 128 * 1024 } } });
  const holder = await cluster.add();
  const gateway = cluster.newNode();
  await gateway.start(['--join', await cluster.invite(), '--avoid-storing']);
  const client = await cluster.connect();
  const origin = await tokenOf(accountsOf(client));
  await accountsOf(client).insertMany(Array.from({ length: ACCOUNTS }, (_, _id) => ({ _id, balance: 0 })));
  await accountsOf(client).createIndex({ balance: 1 });
  await cluster.command({ setClusterParameter: { teselaHistoryRetention: { seconds: 7200 } } });
  await cluster.command({ split: 'bank.accounts', middle: { _id: 10 } });
  await cluster.command({ moveRange: 'bank.accounts', min: { _id: 10 }, toShard: 'n2' });
  const user = new User(gateway.uri);

  const stopLoad = startLoad(client);
  await expect.poll(() => accountsOf(client).countDocuments()).toBeGreaterThan(60);
  await accountsOf(client).insertOne({ _id: -1, balance: 0 });
  const backup = await user.json('backup', 'first');
  await stopLoad();
  const events = await eventsAfter(client, origin, 'old');
  const { files } = JSON.parse(readFileSync(join(user.home, 'first/backup.json'), 'utf8'));
  const folders = new Set(files.map(({ path }) => dirname(path)));
  expect(folders).toEqual(new Set(['n1', 'n1/history', 'n2', 'n2/history']));
  await holder.stop('SIGKILL');
  expect(await user.run('backup', 'partial')).toMatchObject({ code: 3, stderr: expect.stringContaining('on n2') });
  expect(readdirSync(join(user.home, 'partial'))).toEqual([]);
  await cluster.dispose();

  const cut = events.findIndex(({ clusterTime }) => clusterTime.greaterThan(new Timestamp(backup.time.$timestamp)));
  const first = await restored(user, 'first');
  const child = await (await first.node.start()).connect();
  const documents = await accountsOf(child).find().sort({ _id: 1 }).toArray();
  expect(documents).toEqual(replay(events.slice(0, cut)));
  expect(documents[0]._id).toBe(-1);
  expect(documents.reduce((sum, { balance }) => sum + balance, 0)).toBe(0);
  expect(await accountsOf(child).countDocuments({}, { hint: 'balance_1' })).toBe(documents.length);
  expect(await accountsOf(child).estimatedDocumentCount()).toBe(documents.length);
  expect(await user.json('status', '--uri', first.node.uri)).toMatchObject({
    health: 'healthy',
    clusterId: first.clusterId,
    nodes: [{ id: 'n1' }],
    history: { retentionSeconds: 7200 },
  });
  expect(first.clusterId).not.toBe(backup.clusterId);

  const resumed = await eventsAfter(child, events[5]._id, 'child');
  expect(resumed.slice(0, -1)).toEqual(events.slice(6, cut));
  await expect(resume(child, events[cut]._id)).rejects.toMatchObject(LATER);

  // The next in the chain is made a cluster again.
  await user.json('backup', 'second', '--uri', first.node.uri);
  const [afterSecond] = await eventsAfter(child, resumed.at(-1)._id, 'undone');
  const next = new TestCluster();
  onTestFinished(() => next.dispose());
  await next.found((await restored(user, 'second')).node);
  const grandchild = await next.connect();
  const keysAfter = async (token, marker) =>
    (await eventsAfter(grandchild, token, marker)).map((event) => event.documentKey._id);
  expect(await keysAfter(events[cut - 1]._id, 'a')).toEqual(['child', 'a']);
  expect(await keysAfter(resumed.at(-1)._id, 'b')).toEqual(['a', 'b']);
  for (const { _id } of [events[cut], afterSecond]) await expect(resume(grandchild, _id)).rejects.toMatchObject(LATER);
});

test('a backup takes the backup role, and brings back users and consumers', async () => {
  const node = await TestNode.start();
  onTestFinished(() => node.dispose());
  const as = (name, { port }) => `mongodb://${name}:secret-${name}@127.0.0.1:${port}`;
  const login = (name, where) => where.connect({ auth: { username: name, password: `secret-${name}` } });
  const addUser = (client, name, role) =>
    client.db('admin').command({ createUser: name, pwd: `secret-${name}`, roles: [role] });
  await addUser(await node.connect(), 'root', 'root');
  const root = await login('root', node);
  await addUser(root, 'keeper', 'backup');
  await addUser(root, 'reader', 'readAnyDatabase');
  const consume = (client) => accountsOf(client).watch([{ $tesela: { consumer: 'audit' } }], { maxAwaitTimeMS: 1 });
  const stream = consume(root);
  await stream.tryNext();
  await accountsOf(root).insertMany([{ _id: 1 }, { _id: 2 }]);
  await root.db('admin').command({ teselaAck: 'audit', token: (await stream.next())._id });

  const user = new User(as('keeper', node));
  expect((await user.run('backup', 'copy', '--uri', as('reader', node))).code).toBe(6);
  expect(readdirSync(join(user.home, 'copy'))).toEqual([]);
  await user.json('backup', 'copy');
  const copy = await (await restored(user, 'copy')).node.start();

  await expect(accountsOf(await copy.connect()).findOne()).rejects.toMatchObject({ code: 13 });
  await expect(consume(await login('root', copy)).next()).rejects.toMatchObject({ code: 280 });
  await user.json('consumer', 'seek', 'audit', '--to', 'stored', '--uri', as('root', copy));
  expect((await consume(await login('root', copy)).next()).documentKey).toEqual({ _id: 2 });
  // This role may see the cluster's health, and neither its ranges nor its streams.
  expect(await user.json('status', '--uri', as('keeper', copy))).toMatchObject({ health: 'healthy' });
});

describe('a backup of one node', () => {
  const whole = scratchDirectory();
  let node: TestNode;

  beforeAll(async () => {
    node = await TestNode.start();
    await accountsOf(await node.connect()).insertOne({ _id: 1 });
  });
  afterAll(async () => {
    await node.dispose();
    rmSync(whole, { recursive: true });
  });

  test('is private, can be checked, and replaces nothing', async () => {
    const user = new User(node.uri);
    await user.json('backup', whole);
    for (const name of readdirSync(whole, { recursive: true })) expect(statSync(join(whole, name)).mode & 0o77).toBe(0);
    expect((await user.run('restore', whole, '--check')).stdout).toContain('is a whole backup');

    const intoData = await user.run('backup', node.dataDir);
    expect(intoData).toMatchObject({ code: 1, stderr: expect.stringContaining('holds no backup') });
    const overLive = await user.run('restore', whole, '--data-dir', node.dataDir);
    expect(overLive).toMatchObject({ code: 1, stderr: expect.stringContaining('is not empty') });
  });

  test('that is killed cannot be restored, and runs again once the node is free', async () => {
    const user = new User(node.uri);
    const other = await node.connect();
    await other.db('admin').command({ teselaBackup: 1 });
    const killed = await user.start('backup', 'copy').says('Waiting for the node');
    await killed.stop('SIGKILL');
    mkdirSync(join(user.home, 'copy/n1'));
    writeFileSync(join(user.home, 'copy/n1/store.sqlite'), 'half');
    const refusal = await user.run('restore', 'copy', '--data-dir', 'data');
    expect(refusal).toMatchObject({ code: 1, stderr: expect.stringContaining('interrupted') });
    expect(existsSync(join(user.home, 'data'))).toBe(false);

    const again = await user.start('backup', 'copy').says('Waiting for the node');
    await other.close();
    expect((await again.ended).code).toBe(0);
    expect(readdirSync(join(user.home, 'copy')).sort()).toEqual(['backup.json', 'n1']);
  });

  test('is lent by the names of its files alone', async () => {
    const client = await node.connect();
    const admin = client.db('admin');
    const { position } = await admin.command({ teselaBackup: 1 });
    const reading = admin.command({ teselaBackupRead: 1, position, path: 'n1/../format.json', start: 0 });
    await expect(reading).rejects.toThrow('no such file');
    await client.close();
  });

  const segmentIn = (directory) => join(directory, 'n1/history', readdirSync(join(directory, 'n1/history'))[0]);
  const flipLast = (path) =>
    writeFileSync(
      path,
      readFileSync(path).map((byte, at, { length }) => byte ^ Number(at === length - 1)),
    );
  const editManifest =
    (edit, isResealed = true) =>
    (directory) => {
      const path = join(directory, 'backup.json');
      const { sha256, ...content } = JSON.parse(readFileSync(path, 'utf8'));
      edit(content);
      const seal = isResealed ? createHash('sha256').update(JSON.stringify(content)).digest('hex') : sha256;
      writeFileSync(path, JSON.stringify({ ...content, sha256: seal }));
    };
  const linkOut = (name) => (directory) => {
    renameSync(join(directory, name), join(directory, '../outside'));
    symlinkSync(join(directory, '../outside'), join(directory, name));
  };

  function copyOfWhole() {
    const { home } = new User(node.uri);
    cpSync(whole, join(home, 'copy'), { recursive: true });
    return { directory: join(home, 'copy'), dataDir: join(home, 'data') };
  }
  const restore = async (directory, dataDir) =>
    (await Backup.open(directory, new AbortController().signal)).restoreTo(dataDir);

  test.for([
    ['a changed bit', (directory) => flipLast(segmentIn(directory)), 'does not match its checksum'],
    ['a missing file', (directory) => rmSync(segmentIn(directory)), 'is missing'],
    ['a longer file', (directory) => appendFileSync(join(directory, 'n1/store.sqlite'), 'x'), 'bytes instead of'],
    ['a torn manifest', (directory) => writeFileSync(join(directory, 'backup.json'), '{"tes'), 'its checksum'],
    ['a file left out of the manifest', editManifest(({ files }) => files.pop(), false), 'its checksum'],
    [
      'a name that leads out',
      editManifest(({ files }) => Object.assign(files[1], { path: 'n1/history/../../../1.events' })),
      'no backup has',
    ],
    ['a linked file', linkOut('n1/store.sqlite'), 'not a plain file'],
    ['a linked folder', linkOut('n1'), 'not a plain file'],
    ['a newer format', editManifest((content) => Object.assign(content, { teselaBackup: 99 })), 'has format 99'],
    ['newer data', editManifest((content) => Object.assign(content, { dataFormat: 99 })), 'has format 99'],
  ])('with %s is refused', async ([, damage, message]) => {
    const { directory, dataDir } = copyOfWhole();
    damage(directory);
    await expect(restore(directory, dataDir)).rejects.toThrow(message);
    expect(existsSync(join(dataDir, 'state/store.sqlite'))).toBe(false);
  });

  test('that failed to restore leaves a directory that starts only after one that succeeds', async () => {
    const { directory } = copyOfWhole();
    const target = new TestNode();
    onTestFinished(() => target.dispose());
    flipLast(join(directory, 'n1/store.sqlite'));
    await expect(restore(directory, target.dataDir)).rejects.toThrow('damaged');
    await expect(target.start()).rejects.toThrow('has not finished');

    await restore(whole, target.dataDir);
    expect(await accountsOf(await (await target.start()).connect()).findOne()).toEqual({ _id: 1 });
  });
});
