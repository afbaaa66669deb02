import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { MaxKey, MinKey } from 'mongodb';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { failureOf, mark, seededRandom, times, together, watchNow } from '../node/harness.js';
import { TestCluster } from '../support/cluster.js';
import { ack, inTransaction, Mirror, read, SNAPSHOT, stage } from './support.js';

// One run: writers, splits and merges go on while every kind of reader reads, and a node is killed in the middle.

const IDS = 2000;
const random = seededRandom(7);
const until = (condition) => vi.waitUntil(condition, { timeout: 90_000, interval: 20 });

let cluster: TestCluster;
let client: Awaited<ReturnType<TestCluster['connect']>>;
let items: ReturnType<ReturnType<typeof client.db>['collection']>;
const run = {
  isWriting: true,
  isCopyHeld: true,
  writes: 0,
  splits: 0,
  consumerKills: 0,
  /** A token after the last write. */
  end: undefined,
  /** What a plain stream gives afterwards. */
  events: [],
  snapshot: { mirror: new Mirror(), kinds: [], resumes: 0 },
  partitions: times(4, () => []),
  workers: times(2, () => new Mirror()),
};
const children = new Set<ReturnType<typeof spawn>>();

/** An error of the killed node may reach a client. Any other fails the run. */
function allowOutage(error) {
  const isOutage = /Network|ServerSelection|PoolCleared/.test(error.name) || [91, 11602].includes(error.code);
  if (!isOutage) throw error;
}

async function write() {
  const change = (session) => {
    const _id = random(IDS);
    return random(5)
      ? items.updateOne({ _id }, { $inc: { n: 1 } }, { upsert: true, session })
      : items.deleteOne({ _id }, { session });
  };
  const transaction = () => inTransaction(client, (session) => change(session).then(() => change(session)));
  for (; run.isWriting; run.writes++) {
    await (random(4) ? change(undefined) : transaction()).catch(allowOutage);
    await sleep(20);
  }
}

async function reshape() {
  const admin = client.db('admin');
  for (; run.isWriting; run.splits++) {
    const middle = { _id: random(IDS) + 0.5 };
    await admin.command({ split: items.namespace, middle }).catch(() => {});
    const toShard = cluster.nodes[random(3)].id;
    await admin.command({ moveRange: items.namespace, min: middle, toShard }).catch(() => {});
    const bounds = [{ _id: new MinKey() }, { _id: new MaxKey() }];
    if (run.splits % 4 === 3) await admin.command({ mergeChunks: items.namespace, bounds }).catch(() => {});
    await sleep(200);
  }
}

async function copyInPieces() {
  const { snapshot } = run;
  const follow = async (count) => {
    for (const event of await read(client, items, [SNAPSHOT], { resumeAfter: snapshot.mirror.token }, count)) {
      snapshot.mirror.apply(event);
      snapshot.kinds.push(event.snapshot ? 'copy' : 'change');
    }
  };
  for (; run.isWriting; snapshot.resumes++) {
    const isHeld = run.isCopyHeld && snapshot.kinds.length > IDS / 2;
    if (!isHeld) await follow(1 + random(40)).catch(allowOutage);
    await sleep(50);
  }
  return () => follow(undefined);
}

/** Leaves resuming to the driver. */
async function followPartition(index, resumeAfter) {
  const stream = items.watch([stage({ partition: { index, of: 4 } })], { resumeAfter, maxAwaitTimeMS: 100 });
  for (let end: { _data: string } | undefined; ; ) {
    const event = await stream.tryNext();
    if (event) run.partitions[index].push(event);
    else if (end && stream.resumeToken._data >= end._data) return stream.close();
    end ??= run.end;
  }
}

/** Uses every option at once, and starts over from its acknowledged position after every few events. */
async function work(index) {
  const [consumer, mirror] = [`worker-${index}`, run.workers[index]];
  const pipeline = [stage({ consumer, snapshot: true, transactionEnds: true, partition: { index, of: 2 } })];
  const follow = async (count) => {
    const events = await read(client, items, pipeline, {}, count);
    if (events.length === 0) return;
    await until(() => ack(client, consumer, events.at(-1)._id).catch(allowOutage));
    for (const event of events) mirror.apply(event);
  };
  while (run.isWriting) {
    await follow(1 + random(20)).catch(allowOutage);
    await sleep(100);
  }
  return () => follow(undefined);
}

function startCounter() {
  const child = spawn(process.execPath, [join(import.meta.dirname, 'counting-consumer.js'), cluster.uri], {
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  children.add(child);
  return child;
}

/** Each is killed some time after its first commit, and lives for a while beside the next. */
async function killCounters() {
  for (let previous: ReturnType<typeof spawn> | undefined; run.isWriting; run.consumerKills++) {
    const child = startCounter();
    const hasCommitted = once(child.stdout, 'data');
    await Promise.race([hasCommitted, sleep(1000)]);
    previous?.kill('SIGKILL');
    await Promise.race([hasCommitted, until(() => !run.isWriting).catch(() => {})]);
    await sleep(random(200));
    if (random(2)) previous = child;
    else child.kill('SIGKILL');
  }
}

async function disrupt() {
  await until(() => run.snapshot.kinds.length > IDS / 4 && run.consumerKills >= 2 && run.splits >= 2);
  const { streams } = await cluster.command({ teselaStreams: 1 });
  const serving = streams.find(({ partition }) => partition === '0/4').node;
  await cluster.nodes.find(({ id }) => id === serving).stop('SIGKILL');
  const before = { ...run };
  await until(() => run.writes > before.writes + 50);
  run.isCopyHeld = false;
  await until(() => run.consumerKills >= before.consumerKills + 3 && run.splits >= before.splits + 4);
  await until(() => run.snapshot.kinds.lastIndexOf('copy') > run.snapshot.kinds.indexOf('change'));
}

beforeAll(async () => {
  cluster = await TestCluster.start();
  client = await cluster.connect({ serverSelectionTimeoutMS: 10_000, heartbeatFrequencyMS: 1000 });
  items = client.db('shop').collection('items');
  await items.insertMany(times(IDS, (_id) => ({ _id, n: 0 })));
  await read(client, items, [stage({ consumer: 'counter' })]);
  const start = await mark(client);

  const sharing = together(4, (index) => followPartition(index, start));
  const readers = Promise.all([copyInPieces(), work(0), work(1)]);
  const load = Promise.all([write(), write(), reshape(), killCounters()]);
  await Promise.race([disrupt(), sharing, readers, load]).finally(() => {
    run.isWriting = false;
  });
  await load;
  run.end = await mark(client);
  for (const finish of await readers) await finish();
  await sharing;
  run.events = await read(client, items, [], { resumeAfter: start });
}, 240_000);

afterAll(async () => {
  for (const child of children) child.kill('SIGKILL');
  await cluster?.dispose();
});

test('a snapshot that is resumed at random events rebuilds the collection exactly', async () => {
  expect(run.snapshot.resumes).toBeGreaterThan(10);
  await run.snapshot.mirror.expectEqualTo(client.db('shop'));
});

test('four partitions are disjoint and complete, each in commit order', () => {
  expect(run.events.length).toBeGreaterThan(50);
  for (const partition of run.partitions) {
    const ids = new Set(partition.map(({ documentKey }) => documentKey._id));
    expect(partition).toEqual(run.events.filter(({ documentKey }) => ids.has(documentKey._id)));
  }
  expect(run.partitions.flat()).toHaveLength(run.events.length);
});

test('a consumer that acknowledges in its transaction, killed at random, counts every event once', async () => {
  const expected = {};
  for (const { documentKey } of run.events) expected[documentKey._id] = (expected[documentKey._id] ?? 0) + 1;
  for (const child of children) child.kill('SIGKILL');
  startCounter();
  await until(async () => (await read(client, items, [stage({ consumer: 'counter' })], {}, 1)).length === 0);
  const counts = await client.db('totals').collection('counts').find().toArray();
  expect(Object.fromEntries(counts.map(({ _id, n }) => [_id, n]))).toEqual(expected);
});

test('workers that use every option at once rebuild the collection between them', async () => {
  const halves = run.workers.map(({ collections }) => collections.get(items.namespace));
  const whole = new Mirror();
  whole.collections.set(items.namespace, new Map(halves.flatMap((half) => [...half])));
  expect(halves[0].size + halves[1].size).toBe(await items.countDocuments());
  await whole.expectEqualTo(client.db('shop'));
});

test("a node lists and kills another's stream, and names the node that does not answer", async () => {
  const [down] = cluster.nodes.filter(({ process }) => process.signalCode);
  const [serving, asked] = cluster.nodes.filter((node) => node !== down);
  const stream = await watchNow((await serving.connect()).db('elsewhere'));
  const { streams, unreachable } = await cluster.command({ teselaStreams: 1 }, asked);
  const { id, node } = streams.find(({ scope }) => scope === 'elsewhere');
  expect([node, unreachable]).toEqual([serving.id, [down.id]]);
  await cluster.command({ teselaKillStream: id }, asked);
  expect(await failureOf(stream.next())).toMatchObject({ codeName: 'CursorKilled' });
});
