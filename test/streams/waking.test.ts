import { expect, onTestFinished, test } from 'vitest';
import { systemClock } from '../../src/daemon/system/system-clock.js';
import { Scheduler } from '../../src/engine/base/time/scheduler.js';
import { BUSY_HELD_MS_MAX, WakeQueue } from '../../src/engine/services/streams/waking/wake-queue.js';
import { LiveTail } from '../../src/engine/storage/history/tail.js';
import { spy } from '../growth/spy.js';
import { idsOf, times } from '../node/harness.js';
import { hostedNode } from '../node/hosted-node.js';

/** A queue with a hundred busy streams in it, on a clock that stands still. */
function crowdedQueue() {
  const time = { nowMs: 0 };
  const clock = { ...systemClock, monotonicMs: () => time.nowMs };
  const queue = new WakeQueue(new Scheduler(clock, () => {}));
  const woken = [];
  for (let stream = 0; stream < 100; stream++) queue.add(() => woken.push(stream), true);
  const turns = async (count) => {
    for (let turn = 0; turn < count; turn++) await clock.turn();
  };
  return { time, queue, woken, turns };
}

test('a stream that has been quiet is woken ahead of the busy ones, which follow in order', async () => {
  const { queue, woken, turns } = crowdedQueue();
  queue.add(() => woken.push('quiet'), false);
  await turns(2);
  expect(woken).toContain('quiet');
  expect(woken.length).toBeLessThan(10);
  await turns(100);
  expect(woken.filter((stream) => stream !== 'quiet')).toEqual(times(100, (stream) => stream));
});

test('however few turns a node has, no busy stream is held past the limit', async () => {
  const { time, woken, turns } = crowdedQueue();
  time.nowMs += BUSY_HELD_MS_MAX + 1;
  await turns(6);
  expect(woken).toHaveLength(100);
});

/** A filtered stream, read by bare commands so that the test decides when it asks. */
async function openStream(client, $match) {
  const [db, session] = [client.db('shop'), client.startSession()];
  onTestFinished(() => session.endSession());
  const pipeline = [{ $changeStream: {} }, { $match }];
  const { cursor } = await db.command({ aggregate: 'items', cursor: {}, pipeline }, { session });
  const next = async (batchSize) => {
    const getMore = { getMore: cursor.id, collection: 'items', batchSize, maxTimeMS: 600_000 };
    return idsOf((await db.command(getMore, { session })).cursor.nextBatch);
  };
  const state = async () => (await client.db('admin').command({ teselaStreams: 1 })).streams[0].state;
  return { next, isWaiting: () => expect.poll(state, { timeout: 20_000 }).toBe('waiting') };
}

test('a waiting stream is handed its events, and never searches the tail for them', async () => {
  const { client } = await hostedNode();
  const items = client.db('shop').collection('items');
  const stream = await openStream(client, { 'fullDocument.n': { $gt: 5 } });
  const reads = spy(LiveTail.prototype, 'read');
  for (const _id of [1, 2, 3]) {
    const batch = stream.next(10);
    await stream.isWaiting();
    if (_id === 1) reads.calls.length = 0;
    await items.insertMany([{ n: 0 }, { _id, n: 9 }, { n: 0 }]);
    expect(await batch).toEqual([_id]);
    await items.insertOne({ n: 0 });
  }
  expect(reads.calls.filter(([, selection]) => selection.namespace)).toEqual([]);
});

test.each([1, 7, 1000])('a burst, and events between two requests, come once in batches of %i', async (batchSize) => {
  const { client } = await hostedNode();
  const items = client.db('shop').collection('items');
  const stream = await openStream(client, { $or: [{ 'fullDocument.tags': 'a' }, { 'fullDocument.n': { $gt: 0 } }] });
  const first = stream.next(batchSize);
  await stream.isWaiting();
  await items.insertMany(times(200, (_id) => (_id % 2 ? { _id, tags: ['a', 'a'], n: 1 } : { _id })));
  const ids = await first;
  await items.insertOne({ _id: 201, n: 1 });
  while (ids.length < 101) ids.push(...(await stream.next(batchSize)));
  expect(ids).toEqual(times(101, (at) => 2 * at + 1));
});
