import { afterAll, beforeAll, expect, test } from 'vitest';
import { User } from '../cli/run.js';
import { failureOf, take, times } from '../node/harness.js';
import { TestCluster } from '../support/cluster.js';

let cluster;
let routed;
const addressOf = ({ port }) => `127.0.0.1:${port}`;
const hello = (client) => client.db('admin').command({ hello: 1 });

beforeAll(async () => {
  cluster = await TestCluster.start();
  routed = await cluster.connect();
});
afterAll(() => cluster?.dispose());

test('as routers, nodes show the shares of each leader and have no replica set', async () => {
  await routed
    .db('shop')
    .collection('orders')
    .insertMany(times(10, (id) => ({ _id: id })));
  for (const [id, toShard] of [
    [0, 'n1'],
    [4, 'n2'],
  ]) {
    await cluster.command({ split: 'shop.orders', middle: { _id: 4 } });
    await cluster.command({ moveRange: 'shop.orders', min: { _id: id }, toShard });
  }

  expect(await routed.db('shop').command({ collStats: 'orders' })).toMatchObject({
    count: 10,
    shards: { n1: { count: 4 }, n2: { count: 6 } },
  });
  await expect(cluster.command({ replSetGetStatus: 1 })).rejects.toThrow('config set topology replica-set');
});

test('a node does not show the token that it joined with', async () => {
  const { argv } = await cluster.command({ getCmdLineOpts: 1 }, cluster.nodes[1]);
  expect(argv[argv.indexOf('--join') + 1]).toBe('xxx');
});

test('killOp through one node ends a write that a second has handed to a third', async () => {
  const [first, , third] = cluster.nodes;
  const slow = (await third.connect()).db('shop').collection('slow');
  await slow.insertMany(times(5000, (id) => ({ _id: id })));
  await cluster.command({ moveRange: 'shop.slow', min: { _id: 0 }, toShard: 'n2' });
  const sum = {
    $reduce: { input: { $range: [0, { $add: ['$_id', 100_000] }] }, initialValue: 0, in: { $add: ['$$value', 1] } },
  };
  const failure = failureOf(slow.updateMany({}, [{ $set: { sum } }]));
  const updates = async () => (await cluster.command({ currentOp: 1, op: 'update' }, first)).inprog;
  await expect.poll(updates).toHaveLength(1);

  await cluster.command({ killOp: 1, op: (await updates())[0].opid }, first);
  expect(await failure).toMatchObject({ code: 11601 });
});

test('the setting makes new clients see a replica set, and leaves connected ones alone', async () => {
  const { stdout } = await new User(cluster.uri).run('config', 'set', 'topology', 'Replica-Set');
  expect(stdout).toContain('topology is now replica-set (was router).');
  await cluster.whenLive();
  const client = await cluster.connect({ replicaSet: 'tesela' });
  const hosts = cluster.nodes.map(addressOf);

  expect(await hello(client)).toMatchObject({ isWritablePrimary: true, setName: 'tesela', primary: hosts[0], hosts });
  expect(await hello(client)).not.toHaveProperty('msg');
  const { members, optimes } = await client.db('admin').command({ replSetGetStatus: 1 });
  expect(members.map(({ stateStr }) => stateStr)).toEqual(['PRIMARY', 'SECONDARY', 'SECONDARY']);
  expect(optimes.lastCommittedOpTime.ts.t).toBeGreaterThan(0);
  expect(await client.db('shop').collection('orders').countDocuments({}, { readPreference: 'secondary' })).toBe(10);
  expect(await routed.db('shop').collection('orders').countDocuments()).toBe(10);
});

test('when the primary dies, writes and streams go on through the next', async () => {
  const client = await cluster.connect({ replicaSet: 'tesela', serverSelectionTimeoutMS: 60_000 });
  const events = client.db('shop').collection('events');
  const { operationTime } = await client.db('shop').command({ insert: 'events', documents: [{ _id: 1 }] });
  await cluster.nodes[0].stop('SIGKILL');
  await expect.poll(async () => (await hello(client)).me).toBe(addressOf(cluster.nodes[1]));
  await events.insertOne({ _id: 2 });

  const changes = await take(events.watch([], { startAtOperationTime: operationTime }), 2);
  expect(changes.map(({ documentKey }) => documentKey._id)).toEqual([1, 2]);
});
