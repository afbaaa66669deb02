import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { MinKey } from 'mongodb';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { readClusterFile } from '../../src/daemon/cluster/cluster-file.js';
import { Connection } from '../../src/daemon/etcd/connection.js';
import { KEYS } from '../../src/daemon/etcd/keys.js';
import { NODE_SERVER_NAME } from '../../src/daemon/tls/credential.js';
import { etcdPidOf, isAlive, TestCluster } from '../support/cluster.js';
import { patiently, take, tokenOf, Workload } from '../support/workload.js';

// Each test leaves the cluster whole for the next.

let cluster: TestCluster;

beforeAll(async () => {
  cluster = await TestCluster.start();
});
afterAll(() => cluster?.dispose());

const collectionAt = async (target, name, options = {}) => (await target.connect(options)).db('shop').collection(name);
const lead = (name, { id }) => cluster.command({ moveRange: `shop.${name}`, min: { _id: new MinKey() }, toShard: id });
const leaderOf = async (name, node) => (await cluster.command({ teselaRanges: `shop.${name}` }, node)).ranges[0].leader;

/** Asks a node's own etcd member, with the node's own certificate. */
function askEtcd({ dataDir }, name, request) {
  const read = (file) => readFileSync(join(dataDir, 'cluster', file), 'utf8');
  const tls = { ca: read('trusted.crt'), cert: read('node.crt'), key: read('node.key'), servername: NODE_SERVER_NAME };
  const member = new Connection(`https://127.0.0.1:${readClusterFile(dataDir).addresses.etcdPort}`, () => tls);
  return member.call(name, request, 10_000).finally(() => member.hangUp());
}

test('writes and a stream carry on while each leader in turn is killed, and no etcd outlives its node', async () => {
  // The driver does not retry a write in flight if another of its connections is first to find the node dead.
  const workload = await Workload.start(patiently(await collectionAt(cluster, 'killed')));
  for (const node of cluster.nodes) {
    await lead('killed', node);
    const etcd = etcdPidOf(node);
    await node.stop('SIGKILL');
    await workload.advance();
    await expect.poll(() => isAlive(etcd)).toBe(false);
    await expect.poll(() => leaderOf('killed')).not.toBe(node.id);
    await cluster.restart(node);
  }
  await workload.finish();
});

test('the range of a frozen leader is claimed, and the leader catches up when it wakes', async () => {
  const [witness, , frozen] = cluster.nodes;
  const workload = await Workload.start(await collectionAt(witness, 'frozen'));
  await lead('frozen', frozen);
  const pids = [frozen.process.pid, etcdPidOf(frozen)];

  for (const pid of pids) process.kill(pid, 'SIGSTOP');
  try {
    await workload.advance();
    await expect.poll(() => leaderOf('frozen', witness)).not.toBe(frozen.id);
  } finally {
    for (const pid of pids) process.kill(pid, 'SIGCONT');
  }

  await cluster.whenLive();
  await workload.finish();
  expect(await (await collectionAt(frozen, 'frozen')).countDocuments()).toBe(workload.written);
});

test('a rolling restart shows clients no error', async () => {
  const client = await cluster.connect({ monitorCommands: true });
  const streamFailures = new Set();
  client.on(
    'commandFailed',
    ({ commandName, failure }) => commandName === 'getMore' && streamFailures.add(failure.codeName ?? failure.message),
  );
  const workload = await Workload.start(client.db('shop').collection('rolling'));
  for (const node of cluster.nodes) {
    await lead('rolling', node);
    const etcd = etcdPidOf(node);
    expect(await node.stop()).toBe(0);
    expect(isAlive(etcd)).toBe(false);
    expect(await leaderOf('rolling')).not.toBe(node.id);
    await workload.advance();
    await cluster.restart(node);
  }
  // These let the driver move at once. After ShutdownInProgress it would first wait for the node to return.
  expect([...streamFailures].filter((name) => !/^(RetryChangeStream|CursorNotFound)$/.test(name)).join()).toBe('');
  await workload.finish();
});

test('a rolling restart shows no error to clients that keep opening connections', async () => {
  const errors = [];
  let [isRolling, doneCount] = [true, 0];
  // A connection that has been idle for a moment is closed, so some write is always in the middle of a handshake.
  const orders = await collectionAt(cluster, 'handshakes', { maxIdleTimeMS: 1, serverSelectionTimeoutMS: 30_000 });
  const write = async (_id) => {
    for (; isRolling; await sleep(10)) {
      await orders.updateOne({ _id }, { $inc: { n: 1 } }, { upsert: true }).then(
        () => doneCount++,
        (error) => errors.push(`${error}`),
      );
    }
  };
  const writers = Array.from({ length: 8 }, (_, _id) => write(_id));
  for (const node of cluster.nodes) {
    expect(await node.stop()).toBe(0);
    await cluster.restart(node);
  }
  isRolling = false;
  await Promise.all(writers);
  expect(errors).toEqual([]);
  expect((await orders.find().toArray()).reduce((total, { n }) => total + n, 0)).toBe(doneCount);
});

test('a node restarts its etcd member, and serves through the others meanwhile', async () => {
  const [node] = cluster.nodes;
  const workload = await Workload.start(await collectionAt(node, 'supervised'));
  const first = etcdPidOf(node);
  process.kill(first, 'SIGKILL');
  await workload.advance();
  await expect.poll(() => etcdPidOf(node) !== first && isAlive(etcdPidOf(node))).toBe(true);
  await workload.finish();
});

test('three nodes killed at once come back with every acknowledged write', async () => {
  const orders = await collectionAt(cluster, 'outage');
  const resumeAfter = await tokenOf(orders);
  const ids = [...Array(50).keys()];
  for (const _id of ids) await orders.insertOne({ _id });

  await Promise.all(cluster.nodes.map((node) => node.stop('SIGKILL')));
  await cluster.restart(...cluster.nodes);

  for (const node of cluster.nodes) {
    const events = await take((await collectionAt(node, 'outage')).watch([], { resumeAfter }), ids.length);
    expect(events.map(({ documentKey }) => documentKey._id)).toEqual(ids);
  }
});

test('without a majority, work fails in bounded time in ways that drivers retry and resume on', async () => {
  const [survivor, ...others] = cluster.nodes;
  const client = await survivor.connect({ serverSelectionTimeoutMS: 1000, monitorCommands: true });
  const failures = {};
  client.on('commandFailed', ({ commandName, failure }) => {
    failures[commandName] ??= failure;
  });
  const orders = client.db('shop').collection('minority');
  const resumeAfter = await tokenOf(orders);
  // One getMore must span the start of the outage. Between two, the cursor would be gone, and that error needs no label.
  const stream = orders.watch([], { resumeAfter, maxAwaitTimeMS: 60_000 });
  await orders.insertOne({ _id: 'before' });
  await stream.next();

  await Promise.all(others.map((node) => node.stop('SIGKILL')));
  const [limited, concerned, ...unlimited] = await Promise.allSettled([
    orders.findOne({}, { maxTimeMS: 200 }),
    orders.deleteOne({ _id: 'none' }, { writeConcern: { w: 'majority', wtimeoutMS: 200 } }),
    orders.insertOne({ _id: 'during' }),
    stream.next(),
  ]);

  expect(limited.reason.codeName).toBe('MaxTimeMSExpired');
  expect(concerned.reason.errInfo).toMatchObject({ wtimeout: true });
  expect(unlimited.map(({ status }) => status)).toEqual(['rejected', 'rejected']);
  expect(failures.insert.errorLabels).toContain('RetryableWriteError');
  expect(failures.getMore.errorLabels).toContain('ResumableChangeStreamError');
  await expect(survivor.connect({ serverSelectionTimeoutMS: 500 })).rejects.toThrow();

  await cluster.restart(...others);
  const recovered = await collectionAt(survivor, 'minority');
  await recovered.insertOne({ _id: 'after' });
  // The write whose fate was unknown is in both the collection and the stream, or in neither.
  const stored = await recovered.distinct('_id');
  const events = await take(recovered.watch([], { resumeAfter }), stored.length);
  expect(events.map(({ documentKey }) => documentKey._id).sort()).toEqual(stored.sort());
});

test('a node that fell behind the trimmed journal catches up by snapshot, history included', async () => {
  const [writer, , laggard] = cluster.nodes;
  const files = await collectionAt(writer, 'files');
  const resumeAfter = await tokenOf(files);
  await laggard.stop('SIGKILL');
  laggard.log = '';
  const revision = Number((await askEtcd(writer, 'Txn', { compare: [], success: [] })).header.revision) + 1;

  // More than the journal is held for a node that is down.
  const ids = [...Array(80).keys()];
  for (const _id of ids) await files.insertOne({ _id, text: 'x'.repeat(1024 * 1024) });
  const readBack = () => askEtcd(writer, 'Range', { key: KEYS.identity, revision }).catch((error) => error.message);
  await expect.poll(readBack).toContain('has been compacted');
  await cluster.restart(laggard);

  expect(laggard.log).toContain('catching up from a snapshot');
  const caughtUp = await collectionAt(laggard, 'files');
  const events = await take(caughtUp.watch([{ $project: { documentKey: 1 } }], { resumeAfter }), ids.length);
  expect(events.map(({ documentKey }) => documentKey._id)).toEqual(ids);
  expect(await caughtUp.countDocuments()).toBe(ids.length);
});
