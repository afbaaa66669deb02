import { expect, onTestFinished, test, vi } from 'vitest';
import { User } from '../cli/run.js';
import { failureOf, idsOf, mark, sharedNode, take } from '../node/harness.js';
import { ack, inTransaction, read, stage } from './support.js';

const shared = sharedNode();
const OVERTAKEN = { codeName: 'ConsumerOvertaken' };

const stateOf = async (name) =>
  (await shared.client.db('admin').command({ teselaConsumers: 1, name })).consumers[0].state;

async function open(features, client = shared.client) {
  const items = client.db(shared.db.databaseName).collection('items');
  const stream = items.watch([stage(features)], { maxAwaitTimeMS: 20 });
  onTestFinished(() => stream.close());
  await stream.tryNext();
  return stream;
}

test('an exclusive consumer has one reader, and a standby goes on from its last acknowledgement', async () => {
  const items = shared.db.collection('items');
  const features = { consumer: 'alone', exclusive: true };
  const [active, standby] = [await open(features), await open(features)];
  await items.insertMany([{ _id: 1 }, { _id: 2 }, { _id: 3 }]);
  const [first] = await take(active, 3);
  await ack(shared.client, 'alone', first._id);
  expect(await standby.tryNext()).toBe(null);
  expect(await ack(shared.client, 'alone', standby.resumeToken)).toMatchObject({ moved: false });
  const { streams } = await shared.client.db('admin').command({ teselaStreams: 1 });
  expect(streams.map(({ state }) => state)).toContain('standby');

  const last = active.resumeToken;
  await active.close();
  expect(idsOf(await take(standby, 2))).toEqual([2, 3]);
  expect(await failureOf(ack(shared.client, 'alone', last))).toMatchObject(OVERTAKEN);
});

test('of many that open an exclusive consumer at once, one gets its events', async () => {
  const streams = await Promise.all([1, 2, 3, 4].map(() => open({ consumer: 'race', exclusive: true })));
  await shared.db.collection('items').insertOne({ _id: 1 });
  const events = await Promise.all(streams.map((stream) => stream.tryNext()));
  expect(events.filter(Boolean)).toHaveLength(1);
  expect(await failureOf(open({ exclusive: true }))).toMatchObject({ codeName: 'InvalidOptions' });
});

test('a consumer is following while it has a reader, and disconnected after', async () => {
  const stream = await open({ consumer: 'seen' });
  expect(await stateOf('seen')).toBe('following');
  await stream.close();
  await vi.waitUntil(async () => (await stateOf('seen')) === 'disconnected');
});

test('a seek rewinds or skips, and ends the readers that there are', async () => {
  const { client, db, node } = shared;
  const items = db.collection('items');
  const stream = await open({ consumer: 'sought' });
  for (const _id of [1, 2, 3]) await items.insertOne({ _id });
  const events = await take(stream, 3);
  await ack(client, 'sought', events[2]._id);

  const user = new User(node.uri);
  const after = async (to) => {
    await user.json('consumer', 'seek', 'sought', '--to', to);
    return idsOf(await read(client, items, [stage({ consumer: 'sought' })]));
  };
  expect(await after(`Timestamp(${events[1].clusterTime.t}, ${events[1].clusterTime.i})`)).toEqual([2, 3]);
  expect(await failureOf(stream.tryNext())).toMatchObject(OVERTAKEN);
  expect(await after(events[1]._id._data)).toEqual([3]);
  expect(await after('now')).toEqual([]);
  for (const [name, to, message] of [
    ['sought', '+1h', /into the future/],
    ['absent', 'now', /no consumer "absent"/],
  ]) {
    expect(await user.run('consumer', 'seek', name, '--to', to)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(message),
    });
  }
});

test('an eventId is the same whenever its change comes again, and no other has it', async () => {
  const { client, db } = shared;
  const items = db.collection('items');
  await items.insertMany([{ _id: 1 }, { _id: 2 }]);
  const idsFrom = async (consumer, features, options?) => {
    const pipeline = [stage({ consumer, ...features }), { $project: { operationType: 1 } }];
    return (await read(client, items, pipeline, options)).map(({ eventId }) => eventId);
  };
  const copied = await idsFrom('copy-1', { snapshot: true });
  await db.collection('other').insertOne({});
  expect(await idsFrom('copy-2', { snapshot: true })).toEqual(copied);

  const resumeAfter = await mark(client);
  await inTransaction(client, (session) => items.updateMany({}, { $set: { seen: true } }, { session }));
  const changed = await idsFrom('change-1', { transactionEnds: true }, { resumeAfter });
  expect(await idsFrom('change-2', { transactionEnds: true }, { resumeAfter })).toEqual(changed);
  const unshaped = await read(client, items, [stage({ eventIds: true, transactionEnds: true })], { resumeAfter });
  expect(unshaped.map(({ eventId }) => eventId)).toEqual(changed);
  expect(new Set([...copied, ...changed].filter((id) => typeof id === 'string')).size).toBe(5);
});
