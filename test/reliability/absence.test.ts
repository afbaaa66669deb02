import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { etcdPidOf, TestCluster } from '../support/cluster.js';
import { take, tokenOf, Workload } from '../support/workload.js';

let cluster: TestCluster;

beforeAll(async () => {
  cluster = await TestCluster.start();
});
afterAll(() => cluster?.dispose());

const collectionAt = async (node, name) => (await node.connect()).db('absence').collection(name);
const configure = (parameter, seconds) => cluster.command({ setClusterParameter: { [parameter]: { seconds } } });
const status = (node = undefined) => cluster.command({ teselaStatus: 1 }, node);
const whenAllVote = () => expect.poll(status).toMatchObject({ nodes: cluster.nodes.map(() => ({ etcd: 'voter' })) });

test("a node's clients notice nothing while its etcd member is killed and then wiped, and the member returns", async () => {
  const [node] = cluster.nodes;
  const numbers = await collectionAt(node, 'numbers');
  const workload = await Workload.start(numbers);

  const killed = etcdPidOf(node);
  process.kill(killed, 'SIGKILL');
  await workload.advance();
  await expect.poll(() => node.log).toMatch(/killed by SIGKILL/);
  await expect.poll(() => etcdPidOf(node)).not.toBe(killed);
  await whenAllVote();

  const logs = () => cluster.nodes.map(({ log }) => log);
  const marks = logs().map(({ length }) => length);
  const newLogs = () => logs().map((log, at) => log.slice(marks[at]));
  rmSync(join(node.dataDir, 'etcd'), { recursive: true, maxRetries: 5 });
  await expect.poll(() => newLogs().join()).toMatch(/has lost its data/);
  await workload.advance();
  await expect.poll(() => newLogs().join()).toMatch(/made a node a voter/);
  await whenAllVote();
  await workload.finish();
  expect(await numbers.countDocuments()).toBe(workload.written);
});

test('a node that was off for longer than the retention has every document, and gives no stream with a gap', async () => {
  const [stayer, , absentee] = cluster.nodes;
  const items = await collectionAt(stayer, 'items');
  await items.insertMany([{ _id: 'deleted' }, { _id: 'updated' }]);
  const expired = await tokenOf(items);
  await absentee.stop('SIGKILL');
  await configure('teselaRepairAfter', 1);
  await configure('teselaHistoryRetention', 1);
  await items.deleteOne({ _id: 'deleted' });
  await items.updateOne({ _id: 'updated' }, { $set: { isNew: true } });
  const { newestTime } = (await status()).history;
  await expect.poll(async () => (await status()).history.oldestTime.greaterThan(newestTime)).toBe(true);
  await configure('teselaHistoryRetention', 3600);
  const kept = await tokenOf(items);
  await items.insertOne({ _id: 'while off' });

  await cluster.restart(absentee);
  const returned = await collectionAt(absentee, 'items');
  await returned.insertOne({ _id: 'with it back' });
  expect(await returned.find().toArray()).toEqual([
    { _id: 'updated', isNew: true },
    { _id: 'while off' },
    { _id: 'with it back' },
  ]);
  await expect(returned.watch([], { resumeAfter: expired }).next()).rejects.toMatchObject({
    codeName: 'ChangeStreamHistoryLost',
    message: expect.stringMatching(/oldest/),
  });
  const events = await take(returned.watch([], { resumeAfter: kept }), 2);
  expect(events.map(({ documentKey }) => documentKey._id)).toEqual(['while off', 'with it back']);
  expect(events).toEqual(await take(items.watch([], { resumeAfter: kept }), 2));
});
