import { once } from 'node:events';
import { expect, onTestFinished, test } from 'vitest';
import { chooseAddresses } from '../../src/daemon/cluster/addresses.js';
import { parseInvitation } from '../../src/daemon/cluster/invitation.js';
import { applyByInvitation } from '../../src/daemon/cluster/joining/application.js';
import { endpointsOf } from '../../src/daemon/cluster/roster.js';
import { testIdentity } from '../support/backbone.js';
import { etcdPidOf, isAlive, TestCluster } from '../support/cluster.js';
import { take, tokenOf, Workload } from '../support/workload.js';

async function clusterOf(size) {
  const cluster = await TestCluster.start({ size });
  onTestFinished(() => cluster.dispose());
  return cluster;
}

const ordersAt = async (target) => (await target.connect()).db('shop').collection('orders');
const listedBy = async (cluster) => (await cluster.command({ teselaStatus: 1 })).nodes.map(({ id }) => id);
const exitCodeOf = async ({ process }) => process.exitCode ?? (await once(process, 'exit'))[0];

test('every node is replaced, dead or alive, and a token from before still resumes', async () => {
  const cluster = await clusterOf(3);
  const [n1, n2, n3] = cluster.nodes;
  const resumeAfter = await tokenOf(await ordersAt(n1));
  const write = async (_id) => (await ordersAt(cluster)).insertOne({ _id });
  await write('first');

  await n1.stop('SIGKILL');
  await expect(cluster.remove(n2)).rejects.toThrow(/no majority, because n1 cannot be reached/);
  await cluster.remove(n1);
  await write('without the dead');
  const n4 = await cluster.add();

  const n5 = await cluster.add();
  const roles = (await cluster.command({ teselaStatus: 1 }, n5)).nodes.map(({ id, etcd }) => `${id} ${etcd}`);
  expect(roles).toEqual(['n2 voter', 'n3 voter', 'n4 voter', 'n5 none']);
  const workload = await Workload.start((await cluster.connect()).db('shop').collection('steady'));
  const etcd = etcdPidOf(n2);
  await cluster.remove(n2, n2);
  expect(await exitCodeOf(n2)).toBe(0);
  expect(isAlive(etcd)).toBe(false);
  await write('without the one that was asked');

  await cluster.add();
  await cluster.remove(n3, n4);
  expect(await exitCodeOf(n3)).toBe(0);
  await workload.finish();

  expect(await listedBy(cluster)).toEqual(['n4', 'n5', 'n6']);
  // The newcomers are voters, so two of them are a majority.
  await n4.stop('SIGKILL');
  await write('last');
  const events = await take((await ordersAt(cluster.nodes[2])).watch([], { resumeAfter }), 4);
  expect(events.map(({ documentKey }) => documentKey._id)).toEqual([
    'first',
    'without the dead',
    'without the one that was asked',
    'last',
  ]);
  await expect(n2.start()).rejects.toThrow(/n2 was removed from its cluster/);
});

test('a node that hangs can be removed, though its etcd member runs on and leads', async () => {
  const cluster = await clusterOf(3);
  const [founder, witness] = cluster.nodes;
  process.kill(founder.process.pid, 'SIGSTOP');
  await cluster.remove(founder, witness);
  const roles = async () => (await cluster.command({ teselaStatus: 1 })).nodes.map(({ etcd }) => etcd).sort();
  await expect.poll(roles).toEqual(['none', 'voter']);

  process.kill(founder.process.pid, 'SIGCONT');
  expect(await exitCodeOf(founder)).toBe(0);
});

test('of two nodes the first goes on alone, and either can be removed but not both', async () => {
  const cluster = await clusterOf(2);
  const [n1, n2] = cluster.nodes;
  await n2.stop('SIGKILL');
  await (await ordersAt(n1)).insertOne({ _id: 'alone' });
  await expect(cluster.remove(n1)).rejects.toThrow(/no majority/);

  await cluster.remove(n2);
  await expect(n2.start()).rejects.toThrow(/n2 was removed from its cluster/);

  const n3 = await cluster.add();
  await cluster.remove(n1, n1);
  expect(await exitCodeOf(n1)).toBe(0);
  const orders = await ordersAt(n3);
  await orders.insertOne({ _id: 'successor' });
  expect(await orders.distinct('_id')).toEqual(['alone', 'successor']);
  await expect(cluster.remove(n3)).rejects.toThrow(/last node/);
  await expect(cluster.remove(n1)).rejects.toThrow(/no node "n1"/);
});

test('a join that was abandoned is listed, and can be removed', async () => {
  const cluster = await clusterOf(1);
  const invitation = parseInvitation(await cluster.invite());
  const endpoints = endpointsOf(await chooseAddresses({}, 0), true);
  await applyByInvitation(invitation, { ...endpoints, applicant: 'gone', ...(await testIdentity()).published });

  expect((await cluster.command({ teselaStatus: 1 })).nodes[1]).toMatchObject({ id: 'n2', state: 'joining' });
  await cluster.remove({ id: 'n2' });
  expect(await listedBy(cluster)).toEqual(['n1']);
});
