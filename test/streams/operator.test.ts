import { expect, test } from 'vitest';
import { User } from '../cli/run.js';
import { failureOf, mark, ownNode, sharedNode, watchNow } from '../node/harness.js';
import { inspect, read, stage } from './support.js';

const shared = sharedNode();
const listed = async () => (await shared.client.db('admin').command({ teselaStreams: 1 })).streams;

test('the list shows who lags, and a killed stream does not resume', async () => {
  const user = new User(shared.node.uri);
  const client = await shared.node.connect({ appName: 'indexer' });
  const stalled = await watchNow(client.db('shop').collection('orders'));
  const ending = failureOf(shared.client.watch([], { maxAwaitTimeMS: 60_000 }).next());
  await expect.poll(async () => (await listed())[0].lagMs).toBeGreaterThan(0);

  const { streams, total } = await user.json('stream', 'list');
  expect(total).toBe(2);
  expect(streams).toMatchObject([
    { scope: 'shop.orders', appName: 'indexer', state: 'idle', headroomMs: 86_400_000 - streams[0].lagMs },
    { scope: '', state: 'waiting', lagMs: 0 },
  ]);

  for (const { id } of streams) expect(await user.json('stream', 'kill', id)).toEqual({ killed: id });
  expect(await listed()).toEqual([]);
  expect(await ending).toMatchObject({ codeName: 'CursorKilled' });
  expect(await failureOf(stalled.next())).toMatchObject({ codeName: 'CursorKilled' });
  expect(await user.run('stream', 'kill', streams[0].id)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/No node has/),
  });
});

test('lowering a retention names whom it would strand, and asks first', async () => {
  const node = await ownNode().start();
  const user = new User(node.uri);
  const client = await node.connect({ appName: 'indexer' });
  const orders = client.db('shop').collection('orders');
  await read(client, orders, [stage({ consumer: 'mailer', partition: { index: 1, of: 4 } })]);
  const held = await mark(client);
  await watchNow(orders);
  await orders.insertOne({ _id: 1 });
  const lower = (key, ...flags) => user.json('config', 'set', key, '1s', ...flags);
  await expect.poll(async () => (await inspect(client, held)).headroomMs).toBeLessThan(86_398_500);

  // The consumer holds history for the stream too.
  expect((await lower('history-retention')).stranded).toEqual({ streams: [], consumers: [] });
  expect(await user.json('token', 'inspect', JSON.stringify(held))).toMatchObject({ kind: 'progress', resumes: true });
  expect((await user.run('consumer', 'list')).stdout).toMatch(/^mailer\tshop.orders 1\/4\tdisconnected\t\d+\t\d+\n$/);

  const refusal = await user.run('config', 'set', 'consumer-retention', '1s');
  expect(refusal.code).toBe(2);
  expect(refusal.stderr).toMatch(
    /consumer mailer, on shop.orders 1\/4.*stream n1-\w+ of indexer, on shop.orders.*--yes/s,
  );
  expect((await lower('consumer-retention', '--yes')).stranded.consumers).toEqual(['mailer']);
  expect((await user.json('consumer', 'list')).consumers).toMatchObject([{ state: 'lost', headroomMs: 0 }]);
  const lost = await user.run('token', 'inspect', held._data);
  expect(lost).toMatchObject({ code: 4, stdout: expect.stringMatching(/resumes\tno: its position has left history/) });

  expect(await user.json('consumer', 'drop', 'mailer')).toEqual({ dropped: 'mailer' });
  expect(await user.run('consumer', 'drop', 'mailer')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/no consumer/),
  });
  const foreign = await user.run('token', 'inspect', (await mark(shared.client))._data);
  expect(foreign).toMatchObject({ code: 1, stdout: expect.stringMatching(/another cluster/) });
});
