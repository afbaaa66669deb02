import { once } from 'node:events';
import { connect } from 'node:net';
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from 'vitest';
import { MEMORY } from '../../src/engine/base/memory.js';
import { body, message, RawClient } from '../node/raw-client.js';
import { TestNode } from '../support/node.js';
import { take, tokenOf, Workload } from '../support/workload.js';

const KiB = 1024;
const MiB = 1024 * KiB;
/** Far below what each test asks for at once. The collector frees late, so it is well above the pools' own limits. */
const RESIDENT_MIB_MAX = 2048;

let node: TestNode;
let client;
let db;

const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));
const statusOf = (through = client) => through.db('admin').command({ serverStatus: 1 });
const poolOf = async (name, through = client) => (await statusOf(through)).tesela.memory[name];
const expectBounded = async () => expect((await statusOf()).mem.resident).toBeLessThan(RESIDENT_MIB_MAX);

/** A client that sends a command, and never reads. */
async function sendAndIgnore(command) {
  const socket = connect(node.port, '127.0.0.1').on('error', () => {});
  onTestFinished(() => socket.destroy());
  await once(socket.pause(), 'connect');
  socket.write(message([body({ ...command, $db: db.databaseName })]));
  return socket;
}

beforeAll(async () => {
  node = await TestNode.start();
  client = await node.connect({ maxPoolSize: 200 });
  db = client.db('overload');
  await db.collection('large').insertMany(times(1000, (_id) => ({ _id, padding: 'x'.repeat(16 * KiB) })));
});
afterEach(async () => {
  await expectBounded();
  for (const name of Object.keys(MEMORY)) {
    await expect.poll(() => poolOf(name), { message: name }).toMatchObject({ bytes: 0, waiting: 0 });
  }
});
afterAll(() => node?.dispose());

test('5,000 connections write at once, and a stream has each write once', async () => {
  const crowd = db.collection('crowd');
  const resumeAfter = await tokenOf(crowd);
  const clients = [];
  // In steps that fit the backlog of any kernel.
  while (clients.length < 5000) {
    const arrivals = await Promise.all(times(100, () => RawClient.connect(node)));
    await Promise.all(arrivals.map((each) => each.command({ ping: 1, $db: 'admin' })));
    clients.push(...arrivals);
  }
  const insert = (each, _id) => each.command({ insert: 'crowd', documents: [{ _id }], $db: db.databaseName });
  for (const reply of await Promise.all(clients.map(insert))) expect(reply.n).toBe(1);
  expect((await statusOf()).connections.current).toBeGreaterThan(5000);
  const events = await take(crowd.watch([], { resumeAfter }), 5000);
  expect(new Set(events.map(({ documentKey }) => documentKey._id)).size).toBe(5000);
});

test('readers that never read hold a bounded part of what they asked for, and stop nobody', async () => {
  const large = db.collection('large');
  const workload = await Workload.start(db.collection('numbers'));
  const count = 300;
  const sockets = await Promise.all(times(count, () => sendAndIgnore({ find: 'large', batchSize: 1000 })));
  await expect.poll(async () => (await statusOf()).metrics.cursor.open.total).toBeGreaterThan(count);
  expect((await poolOf('replies')).bytes).toBeLessThan(MEMORY.replies.bytesMax + 32 * MiB);
  await expectBounded();

  expect((await large.find().toArray()).map(({ _id }) => _id)).toEqual(times(1000, (_id) => _id));
  expect(await large.find({}, { singleBatch: true, limit: 50 }).toArray()).toHaveLength(50);
  await workload.finish();
  for (const socket of sockets) socket.destroy();
  await client.db('admin').command({ killAllSessions: [] });
});

test('long messages are left unread while earlier ones wait, and all go through afterwards', async () => {
  const blocked = db.collection('blocked');
  await blocked.insertOne({ _id: 0, count: 0 });
  const session = client.startSession();
  session.startTransaction();
  await blocked.updateOne({ _id: 0 }, { $inc: { count: 1 } }, { session });

  const update = { q: { _id: 0, absent: { $ne: Buffer.alloc(8 * MiB) } }, u: { $inc: { count: 1 } } };
  const bytes = message([body({ update: 'blocked', updates: [update], $db: db.databaseName })]);
  const senders = await Promise.all(times(24, () => RawClient.connect(node)));
  const replies = senders.map((each) => each.exchange(bytes));
  await expect.poll(() => poolOf('messages')).toMatchObject({ bytes: 16 * bytes.length, waiting: 8 });
  await db.collection('other').insertOne({});

  await session.commitTransaction();
  for (const { document } of await Promise.all(replies)) expect(document.nModified).toBe(1);
  expect(await blocked.findOne()).toEqual({ _id: 0, count: 25 });
});

test('clients that stop halfway through long messages keep no other from being read', async () => {
  const start = message([body({ ping: 1, padding: Buffer.alloc(15 * MiB) })]).subarray(0, 100);
  const stalled = await Promise.all(times(9, () => RawClient.connect(node)));
  await Promise.all(stalled.map((each) => each.send(start)));
  await db.collection('other').insertOne({ padding: Buffer.alloc(MiB) });
});

test('writers that are faster than the disk wait their turn, and each write is stored and streamed once', async () => {
  const slow = new TestNode();
  onTestFinished(() => slow.dispose());
  await slow.start([], { NODE_OPTIONS: `--import=${new URL('slow-disk.js', import.meta.url)}` });
  const writer = await slow.connect();
  const items = writer.db('overload').collection('items');
  await items.insertOne({ _id: 'seed' });
  const resumeAfter = await tokenOf(items);
  // A short command that makes a commit of 1 MiB, and needs no search.
  const double = { $concat: ['$$value', '$$value'] };
  const grow = [{ $set: { padding: { $reduce: { input: { $range: [0, 20] }, initialValue: 'x', in: double } } } }];
  const count = 80;
  const connections = await Promise.all(times(count, () => RawClient.connect(slow)));
  const upsert = (_id) => ({ update: 'items', updates: [{ q: { _id }, u: grow, upsert: true }], $db: 'overload' });
  let isDone = false;
  const writing = Promise.all(connections.map((each, _id) => each.command(upsert(_id)))).finally(() => (isDone = true));
  while (!isDone) expect((await poolOf('commits', writer)).bytes).toBeLessThan(MEMORY.commits.bytesMax + 2 * MiB);

  for (const reply of await writing) expect(reply.n).toBe(1);
  const events = await take(items.watch([{ $project: { documentKey: 1 } }], { resumeAfter }), count);
  expect(new Set(events.map(({ documentKey }) => documentKey._id)).size).toBe(count);
  expect(await poolOf('commits', writer)).toMatchObject({ bytes: 0, waiting: 0 });
});
