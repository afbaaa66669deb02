import { once } from 'node:events';
import { readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { readClusterFile } from '../../src/daemon/cluster/cluster-file.js';
import { formatInvitation, parseInvitation } from '../../src/daemon/cluster/invitation.js';
import { Connection } from '../../src/daemon/etcd/connection.js';
import { NODE_SERVER_NAME } from '../../src/daemon/tls/credential.js';
import { testDirectory, testIdentity } from '../support/backbone.js';
import { TestCluster } from '../support/cluster.js';
import { TestEtcd } from '../support/etcd.js';
import { take, tokenOf } from '../support/workload.js';

function emptyCluster(flags = []) {
  const cluster = new TestCluster(flags);
  onTestFinished(() => cluster.dispose());
  return cluster;
}

const ordersAt = async (target) => (await target.connect()).db('shop').collection('orders');

/** An executable that reports an etcd version, and by default fails at anything else. */
function fakeEtcd(version, otherwise = 'echo "cannot start" >&2; exit 1') {
  const path = join(testDirectory(), 'etcd');
  const script = `[ "$1" = --version ] && echo "etcd Version: ${version}" || { ${otherwise}; }`;
  writeFileSync(path, `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  return { TESELA_ETCD: path };
}

test('a single node becomes a cluster in place, after a crash too, and its tokens stay valid', async () => {
  const cluster = emptyCluster();
  const node = await cluster.newNode().start();
  const orders = await ordersAt(node);
  const resumeAfter = await tokenOf(orders);
  await expect(cluster.command({ teselaInvite: 1 }, node)).rejects.toThrow(/start --cluster/);
  await orders.insertOne({ _id: 'single' });
  const [original] = await take(orders.watch([], { resumeAfter }), 1);
  await node.stop('SIGKILL');

  // A conversion that fails leaves a single node.
  await expect(node.start(['--cluster'], fakeEtcd('3.6.9'))).rejects.toThrow(/etcd member did not start: cannot start/);
  await node.start();
  await orders.insertOne({ _id: 'single again' });
  await node.stop('SIGKILL');

  await cluster.found(node);
  const joined = await ordersAt(await cluster.add());
  await joined.insertOne({ _id: 'cluster' });
  const events = await take(joined.watch([], { resumeAfter }), 3);
  expect(events[0]).toEqual(original);
  expect(events.map(({ documentKey }) => documentKey._id)).toEqual(['single', 'single again', 'cluster']);
});

test('an invitation works once, until it expires, and only with the cluster that it pins', async () => {
  const cluster = emptyCluster();
  await cluster.found();
  const [token, shortLived] = [await cluster.invite(), await cluster.invite({ expiresInSeconds: 1 })];
  const expiry = sleep(1000);
  const altered = (changes) => formatInvitation({ ...parseInvitation(token), ...changes });
  const refused = cluster.newNode();
  const refusalOf = (text) => expect(refused.start(['--join', text])).rejects;

  await refusalOf(token.slice(0, -1)).toThrow(/needs the whole token/);
  await refusalOf(altered({ authority: 'A'.repeat(43) })).toThrow(/its authority differs/);
  await refusalOf(altered({ secret: 'A'.repeat(22) })).toThrow(/never existed/);
  const joined = await cluster.add(undefined, ` "${token.slice(0, 60)}\r\n${token.slice(60)}"\n`);
  await refusalOf(token).toThrow(/already used, by n2/);
  await expiry;
  await refusalOf(shortLived).toThrow(/has expired/);
  await expect(cluster.invite({ expiresInSeconds: 0 })).rejects.toThrow(/from 1 second/);

  await joined.stop();
  await expect(joined.start(['--join', altered({ authority: 'A'.repeat(43) })])).rejects.toThrow(/another cluster/);
  await joined.start(['--join', token, '--advertise', 'localhost']);
  await cluster.whenLive();

  await expect(refused.start()).rejects.toThrow(/was to join a cluster and has not, so it does not serve alone/);
  rmSync(join(refused.dataDir, 'cluster/joining'));
  await refused.start();
  await refused.stop();
  await refusalOf(await cluster.invite()).toThrow(/holds a single node's data/);
});

test('a join that was interrupted can be run again with the same token', async () => {
  const cluster = emptyCluster();
  await cluster.found();
  await cluster.add();
  const [node, token] = [cluster.newNode(), await cluster.invite()];
  // This etcd never answers, so the node is still waiting to become a voter when it is killed.
  const killed = node.start(['--join', token], fakeEtcd('3.6.9', 'exec sleep 600')).catch(() => {});
  await expect.poll(() => readClusterFile(node.dataDir)?.stage).toBe('admitted');
  await Promise.all([node.stop('SIGKILL'), killed]);
  expect((await cluster.add(node, token)).id).toBe('n3');
});

test('a node whose etcd member cannot start serves without a vote, and says why', async () => {
  const cluster = emptyCluster();
  await cluster.found();
  await cluster.add();
  const node = await cluster.newNode().start(['--join', await cluster.invite()], fakeEtcd('3.6.9'));
  await expect.poll(() => node.log).toMatch(/cannot start.*etcd member died/);
  await (await ordersAt(node)).insertOne({ _id: 'served' });
  expect((await cluster.command({ teselaStatus: 1 }, node)).nodes[2].etcd).not.toBe('voter');
});

test('a missing or unsafe etcd is refused with what to install', async () => {
  const node = emptyCluster().newNode();
  const missing = { TESELA_ETCD: '', PATH: testDirectory() };
  await expect(node.start(['--cluster'], missing)).rejects.toThrow(
    /needs etcd, and none on PATH.*apt install etcd-server/,
  );
  for (const version of ['3.4.22', '3.5.5']) {
    node.log = '';
    await expect(node.start(['--cluster'], fakeEtcd(version))).rejects.toThrow(/cannot trust.*Install etcd/);
  }
});

test('a directory remembers its cluster, guards its keys, and refuses to start when that would be unsafe', async () => {
  const cluster = emptyCluster();
  const node = await cluster.found();
  await (await ordersAt(node)).insertOne({ _id: 'kept' });
  const secrets = join(node.dataDir, 'cluster');
  for (const name of readdirSync(secrets)) expect(statSync(join(secrets, name)).mode & 0o777).toBe(0o600);
  const { addresses } = readClusterFile(node.dataDir);
  const tls = { ca: readFileSync(join(secrets, 'trusted.crt'), 'utf8'), servername: NODE_SERVER_NAME };
  const stranger = new Connection(`https://127.0.0.1:${addresses.etcdPort}`, () => tls);
  expect(await stranger.probe()).toBeUndefined();
  stranger.hangUp();
  await node.stop();

  const squatter = createServer().listen(addresses.etcdPeerPort, '127.0.0.1');
  await once(squatter, 'listening');
  await expect(node.start()).rejects.toThrow(/is in use.*--etcd-peer-port/);
  squatter.close();

  await node.start(['--cluster', '--host', '127.0.0.2']);
  const joined = await cluster.add();
  expect(await (await ordersAt(joined)).distinct('_id')).toEqual(['kept']);
  await Promise.all([node.stop(), joined.stop()]);
  await node.start();
  expect(node.uri).toContain('127.0.0.2');
  await node.stop();

  const path = join(secrets, 'cluster.json');
  const original = readFileSync(path, 'utf8');
  const newer = original.replace('"format": 2', '"format": 3');
  writeFileSync(path, newer);
  await expect(node.start()).rejects.toThrow(/has format 3/);
  expect(readFileSync(path, 'utf8')).toBe(newer);
  rmSync(path);
  await expect(node.start()).rejects.toThrow(/has lost cluster\/cluster.json/);
  const { roster } = JSON.parse(original);
  const alone = { ...roster, nodes: roster.nodes.slice(0, 1) };
  writeFileSync(path, JSON.stringify({ ...JSON.parse(original), roster: alone }));
  rmSync(join(node.dataDir, 'etcd'), { recursive: true });
  await expect(node.start()).rejects.toThrow(/has lost its data, which was the only copy/);
});

test('flags that cannot hold are refused', async () => {
  const node = emptyCluster().newNode();
  const refusalOf = (...flags) => expect(node.start(flags)).rejects;
  await refusalOf('--cluster', '--host', '0.0.0.0').toThrow(/--insecure/);
  await refusalOf('--cluster', '--advertise', '0.0.0.0').toThrow(/Other nodes cannot dial 0.0.0.0/);
  await refusalOf('--peer-port', '0').toThrow(/Add --seeds, --cluster or --join/);
  await refusalOf('--cluster', '--etcd', '127.0.0.1').toThrow(/takes URLs such as/);
});

test('--etcd runs a cluster on a dedicated etcd, under mutual TLS', async () => {
  const identity = await testIdentity();
  const etcd = await TestEtcd.start({ identity });
  onTestFinished(() => etcd.dispose());
  const { ca, cert, key } = identity.files;
  const tlsFlags = ['--etcd-ca', ca, '--etcd-cert', cert, '--etcd-key', key];
  const founding = ['--cluster', '--etcd', etcd.url];
  const cluster = emptyCluster(tlsFlags);
  const change = (operation) => etcd.connection.call('Txn', { compare: [], success: [operation] }, 10_000);
  const founder = cluster.newNode();

  const misdialled = new Connection(etcd.url, () => ({ ...identity.tls, servername: '127.0.0.2' }));
  onTestFinished(() => misdialled.hangUp());
  await expect(misdialled.call('Status', {}, 10_000)).rejects.toThrow(/127.0.0.2 is not in the cert's list/);

  await expect(founder.start(founding)).rejects.toThrow(/Give --etcd-cert/);
  await change({ put: { key: 'theirs', value: Buffer.from('1') } });
  await expect(founder.start([...founding, ...tlsFlags])).rejects.toThrow(/needs one to itself/);
  await change({ delete: { key: 'theirs' } });

  await cluster.found(founder, ['--etcd', etcd.url]);
  const joined = await cluster.add();
  await (await ordersAt(founder)).insertOne({ _id: 'external' });
  await joined.stop('SIGKILL');
  await joined.start([], { TESELA_ETCD: '/nonexistent' });
  await cluster.remove(founder, joined);
  expect(await (await ordersAt(joined)).distinct('_id')).toEqual(['external']);
  await expect(cluster.newNode().start([...founding, ...tlsFlags])).rejects.toThrow(/already holds a Tesela cluster/);
});
