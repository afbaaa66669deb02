import { cpSync } from 'node:fs';
import { MongoClient } from 'mongodb';
import { afterAll, expect, onTestFailed, test } from 'vitest';
import { User } from '../cli/run.js';
import { SeededCluster } from '../support/seeded-cluster.js';

// The tests share one cluster, which the first forms.

const cluster = new SeededCluster(['a', 'b', 'c']);
const [first, second, third] = cluster.nodes;
afterAll(() => cluster.dispose());

const showLogs = () => onTestFailed(() => console.error(cluster.nodes.map(({ log }) => log).join('\n')));
const ordersAt = async (node) => (await node.connect()).db('shop').collection('orders');
const statusBy = async (node, ...flags) => {
  const { code, stdout } = await new User(node.uri).run('status', '--json', ...flags);
  return { code, ...JSON.parse(stdout || '{}') };
};
const whenHealthy = () => expect.poll(() => statusBy(second), { timeout: 90_000 }).toMatchObject({ code: 0 });

test('no node serves until every seed is there, and a client that came early is kept waiting', async () => {
  showLogs();
  const early = [cluster.launch(third), cluster.launch(first)];
  await expect.poll(() => first.log).toMatch(`no answer from ${cluster.addressOf(second)}`);
  const client = new MongoClient(`mongodb://${cluster.addressOf(first)}`, {
    connectTimeoutMS: 0,
    serverSelectionTimeoutMS: 100_000,
  });
  const failures = [];
  client.on('serverHeartbeatFailed', ({ failure }) => failures.push(failure));
  const written = client.db('shop').collection('orders').insertOne({ _id: 'early' });
  expect(first.uri).toBe('');

  await Promise.all([...early, cluster.launch(second), written]).finally(() => client.close());
  expect(failures).toEqual([]);
  await whenHealthy();
  const { version, nodes } = await statusBy(third);
  expect(nodes).toMatchObject([...'abc'].map((zone, at) => ({ id: `n${at + 1}`, zone, version, etcd: 'voter' })));
});

test('the founder takes its own place after it has lost its disk, and its former disk is turned away', async () => {
  showLogs();
  const { clusterId } = await statusBy(first);
  const former = cluster.newSeededNode('a');
  await first.stop();
  cpSync(first.dataDir, former.dataDir, { recursive: true });
  await cluster.loseDisk(first);
  await cluster.launch(first);
  expect(await (await ordersAt(first)).distinct('_id')).toEqual(['early']);
  await whenHealthy();
  expect(await statusBy(first)).toMatchObject({ clusterId, node: 'n1', nodes: { length: 3 } });
  expect(second.log).toMatch(/"n1".*a node is down[\s\S]*"n1".*a node is back/);

  await expect(cluster.launch(former)).rejects.toThrow(/is a copy of n1, which is running/);
  await first.stop();
  await expect(cluster.launch(former)).rejects.toThrow(/is a former disk of n1/);
});

test('a node comes back on another address, and votes there', async () => {
  showLogs();
  first.host = cluster.newHost();
  await cluster.launch(first);
  await whenHealthy();
  expect((await statusBy(second)).nodes[0]).toMatchObject({ address: cluster.addressOf(first), state: 'live' });
  await third.stop('SIGKILL');
  await (await ordersAt(second)).insertOne({ _id: 'moved' });
});

test('without a majority, status says what the survivor knows, after a restart too', async () => {
  showLogs();
  await first.stop('SIGKILL');
  const report = {
    code: 3,
    health: 'unavailable',
    node: 'n2',
    nodes: ['down', 'cut-off', 'down'].map((state) => ({ state })),
  };
  await expect.poll(() => statusBy(second), { timeout: 60_000 }).toMatchObject(report);
  await second.stop('SIGKILL');
  cluster.launch(second).catch(() => {});
  await expect.poll(() => statusBy(second), { timeout: 60_000 }).toMatchObject(report);
});

test('a node with another key waits, says why, stops cleanly, and never serves alone', async () => {
  const stranger = cluster.newSeededNode();
  const keyFile = cluster.secret('other', 'the key of another cluster');
  stranger
    .start(['--host', stranger.host, '--seeds', cluster.addressOf(second), '--cluster-key-file', keyFile])
    .catch(() => {});
  await expect.poll(() => stranger.log).toMatch(/its cluster key differs/);
  expect(await stranger.stop()).toBe(0);
  await expect(stranger.start(['--host', stranger.host])).rejects.toThrow(/does not serve alone/);
  await second.stop('SIGKILL');
});

test("a single node's data and a first user begin a cluster that is never open", async ({ onTestFinished }) => {
  const pair = new SeededCluster([undefined, undefined]);
  onTestFinished(() => pair.dispose());
  const [empty, single] = pair.nodes;
  await (await ordersAt(await single.start(['--host', single.host]))).insertOne({ _id: 'kept' });
  await single.stop();

  const env = { TESELA_ADMIN_PASSWORD_FILE: pair.secret('password', '\uFEFFsesame street\r\n') };
  await Promise.all(pair.nodes.map((node) => pair.launch(node, env)));
  await expect((await ordersAt(empty)).distinct('_id')).rejects.toThrow(/requires authentication/);
  const client = await empty.connect({ auth: { username: 'admin', password: 'sesame street' } });
  expect(await client.db('shop').collection('orders').distinct('_id')).toEqual(['kept']);
});
