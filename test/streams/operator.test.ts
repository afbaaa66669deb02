import { expect, test } from 'vitest';
import { User } from '../cli/run.js';
import { failureOf, sharedNode, watchNow } from '../node/harness.js';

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
  expect(await user.run('stream', 'kill', streams[0].id)).toMatchObject({ code: 1, stderr: /No node has/ });
});
