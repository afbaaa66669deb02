import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { MongoClient } from 'mongodb';
import { expect, onTestFinished, test } from 'vitest';
import { DOUBT_MS, newSteadyTime, steady } from '../../src/engine/base/time/steady-time.js';
import { testDirectory } from '../support/backbone.js';
import { TestCluster } from '../support/cluster.js';
import { TestNode } from '../support/node.js';
import { take, tokenOf, Workload } from '../support/workload.js';

const HOUR_MS = 60 * 60_000;
const YEAR_MS = 365 * 24 * HOUR_MS;

/** Gives the node a wall clock of its own, at every start. OpenSSL and etcd keep the true one, as other machines would. */
function withOwnClock(node, shiftMs = 0) {
  const file = join(testDirectory(), 'shift');
  writeFileSync(file, String(shiftMs));
  const env = { NODE_OPTIONS: `--import=${new URL('shifted-clock.js', import.meta.url)}`, CLOCK_SHIFT_FILE: file };
  const start = node.start.bind(node);
  return Object.assign(node, {
    start: (flags) => start(flags, env),
    setClock(toMs) {
      writeFileSync(file, String(toMs));
      node.process.kill('SIGUSR2');
    },
  });
}

/** Sets the nodes' clocks, and waits until each has said so. */
async function setClocks(nodes, shiftMs, message) {
  const marks = nodes.map(({ log }) => log.length);
  for (const node of nodes) node.setClock(shiftMs);
  for (const [at, node] of nodes.entries()) await expect.poll(() => node.log.slice(marks[at])).toMatch(message);
}

const expectNow = (ms) => expect(Math.abs(ms - Date.now())).toBeLessThan(HOUR_MS);

/** A collection with one document that has a day to live. */
async function openExpiring(client) {
  const expiring = client.db('clocks').collection('expiring');
  await expiring.createIndex({ at: 1 }, { expireAfterSeconds: 24 * 60 * 60 });
  await expiring.insertOne({ _id: 'young', at: new Date() });
  return expiring;
}

/** The TTL index has run, and deleted only what had truly expired. */
async function expectTrueExpiry(expiring) {
  await expiring.insertOne({ _id: 'old', at: new Date(0) });
  await expect.poll(() => expiring.countDocuments({ _id: 'old' })).toBe(0);
  expect(await expiring.countDocuments({ _id: 'young' })).toBe(1);
}

/** A write through this client is dated by the true time, in its document and in its event. */
async function expectTrueDates(client) {
  const stamped = client.db('clocks').collection('stamped');
  const resumeAfter = await tokenOf(stamped);
  await stamped.updateOne({ fresh: Math.random() }, { $currentDate: { at: true } }, { upsert: true });
  const [{ clusterTime, wallTime, fullDocument }] = await take(stamped.watch([], { resumeAfter }), 1);
  for (const ms of [clusterTime.t * 1000, wallTime.getTime(), fullDocument.at.getTime()]) expectNow(ms);
}

/** Jumps the clocks a year each way and back, under a stream, an open transaction and a TTL index. */
async function expectUnmoved(client, groups) {
  const numbers = client.db('clocks').collection('numbers');
  const expiring = await openExpiring(client);
  const resumeAfter = await tokenOf(numbers);
  const workload = await Workload.start(numbers);
  for (const nodes of groups) {
    const session = client.startSession();
    session.startTransaction();
    await expiring.insertOne({}, { session });
    for (const days of [365, -365]) {
      await setClocks(nodes, (days / 365) * YEAR_MS, new RegExp(`"days":${days},.*this machine's clock jumped`));
      await workload.advance();
      await Promise.all([expectTrueExpiry(expiring), expectTrueDates(await nodes[0].connect())]);
      await setClocks(nodes, 0, /the clock is trusted again/);
    }
    await session.commitTransaction();
    await session.endSession();
  }
  await workload.finish();
  const events = await take(numbers.watch([], { resumeAfter }), workload.written);
  expect(events.map(({ documentKey }) => documentKey._id)).toEqual(workload.seen);
  for (const { clusterTime } of events) expectNow(clusterTime.t * 1000);
}

test('a clock that stays where it leapt to is followed after a while, and a small step at once', () => {
  const time = newSteadyTime();
  expect(steady(time, YEAR_MS, 0)).toBe(YEAR_MS);
  expect(steady(time, YEAR_MS - HOUR_MS, 0)).toBe(YEAR_MS - HOUR_MS);
  expect(steady(time, YEAR_MS, 0)).toBe(YEAR_MS);
  expect(steady(time, 2 * YEAR_MS, 5)).toBe(YEAR_MS + 5);
  expect(steady(time, 2 * YEAR_MS + DOUBT_MS, 4 + DOUBT_MS)).toBe(YEAR_MS + 4 + DOUBT_MS);
  expect(steady(time, 2 * YEAR_MS + DOUBT_MS, 5 + DOUBT_MS)).toBe(2 * YEAR_MS + DOUBT_MS);
});

test('a single node rides out a jump of a year either way, and loses nothing when it starts with such a clock', async () => {
  const node = withOwnClock(new TestNode());
  onTestFinished(() => node.dispose());
  const client = await (await node.start()).connect();
  await expectUnmoved(client, [[node]]);

  const expiring = client.db('clocks').collection('expiring');
  const restarts = client.db('clocks').collection('restarts');
  const resumeAfter = await tokenOf(restarts);
  for (const shiftMs of [-YEAR_MS, YEAR_MS]) {
    await node.stop();
    node.setClock(shiftMs);
    const mark = node.log.length;
    await node.start();
    await expect.poll(() => node.log.slice(mark)).toMatch(/the clock jumped since the cluster last ran/);
    await restarts.insertOne({ _id: shiftMs });
    await expectTrueExpiry(expiring);
    await setClocks([node], 0, /the clock is trusted again/);
  }
  await restarts.insertOne({ _id: 0 });
  const events = await take(restarts.watch([], { resumeAfter }), 3);
  expect(events.map(({ documentKey }) => documentKey._id)).toEqual([-YEAR_MS, YEAR_MS, 0]);
  expectNow(events[2].wallTime.getTime());
});

test('a cluster rides out a jump on one node and on all, and takes in nodes whose clocks are a year off', async () => {
  const cluster = new TestCluster();
  onTestFinished(() => cluster.dispose());
  await cluster.found(withOwnClock(cluster.newNode()));
  await cluster.add(withOwnClock(cluster.newNode()));
  const [n1, n2] = cluster.nodes;
  const n3 = await cluster.add(withOwnClock(cluster.newNode(), YEAR_MS));
  await expect.poll(() => n3.log).toMatch(/"days":365,.*far from those of most nodes/);
  await expectTrueDates(await n3.connect());
  const longLived = (await cluster.command({ teselaInvite: 1 }, n3)).token;

  await n3.stop();
  n3.setClock(-YEAR_MS);
  await cluster.restart(n3);
  await expect.poll(() => n3.log).toMatch(/"days":-365,.*far from those of most nodes/);
  await expectTrueDates(await n3.connect());
  await setClocks([n3], 0, /the clock is trusted again/);
  await expect(cluster.add(undefined, longLived)).rejects.toThrow(/expired by the inviting node's clock/);

  await expectUnmoved(await cluster.connect(), [[n1], [n1, n2, n3]]);
});

test.each([YEAR_MS, -YEAR_MS])('clients trust the certificate of a node whose clock is off by %i ms', async (ms) => {
  const node = withOwnClock(new TestNode(), ms);
  onTestFinished(() => node.dispose());
  await node.start(['--tls']);
  const tlsCAFile = join(node.dataDir, 'cluster/ca.crt');
  const client = new MongoClient(`mongodb://127.0.0.1:${node.port}`, { tls: true, tlsCAFile });
  onTestFinished(() => client.close());
  expect(await client.db('admin').command({ ping: 1 })).toMatchObject({ ok: 1 });
});
