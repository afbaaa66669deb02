import { afterAll, beforeAll, expect, test } from 'vitest';
import { TestCluster } from '../support/cluster.js';
import { keysOf, User } from './run.js';

let cluster: TestCluster;

beforeAll(async () => {
  cluster = await TestCluster.start({ size: 2 });
});
afterAll(() => cluster.dispose());

const addressOf = (node) => `127.0.0.1:${node.port}`;
const uriOf = (...nodes) => `mongodb://${nodes.map(addressOf).join()}`;

// The tests share one cluster, which the first grows to three nodes and the last shrinks again.

test('node invite prints a token alone, with which a node joins and is listed as live', async () => {
  const user = new User(cluster.uri);
  const { stdout, stderr } = await user.run('node', 'invite', '--expires-in', '1h');
  expect(stdout).toMatch(/^\S+\n$/);
  expect(stderr).toMatch(/--join TOKEN` within (1h|59m)/);

  await cluster.add(cluster.newNode(), stdout.trim());
  expect((await user.json('node', 'list')).nodes).toMatchObject(
    cluster.nodes.map((node) => ({ id: node.id, address: addressOf(node), state: 'live' })),
  );
});

test('range transfer moves a leader to another replica, or to the node that is named', async () => {
  const user = new User(cluster.uri);
  await (await cluster.connect()).db('shop').collection('led').insertOne({ _id: 1 });
  const leaders = async (...args) => (await user.json('range', ...args)).ranges.map((range) => range.leader);
  const [first, second] = await leaders('split', 'shop.led', '--at', '10');

  const [moved, unmoved] = await leaders('transfer', 'shop.led');
  expect([moved === first, unmoved]).toEqual([false, second]);
  for (const node of cluster.nodes) {
    expect(await leaders('transfer', 'shop.led', '--at', '15', '--to', addressOf(node))).toEqual([moved, node.id]);
  }
});

test.each(['SIGKILL', 'SIGSTOP'])(
  'after %s of its node, a watch goes on elsewhere with each event once',
  async (signal) => {
    const user = new User(cluster.uri);
    const watch = await user.watch(`shop.${signal}`);
    const victim = cluster.nodes.find((node) => watch.stderr.includes(addressOf(node)));
    const writer = cluster.nodes.find((node) => node !== victim);
    const orders = (await writer.connect()).db('shop').collection(signal);
    const keys = Array.from({ length: 40 }, (_, key) => key);

    for (const _id of keys) {
      if (_id === 20) victim.process.kill(signal);
      await orders.insertOne({ _id });
    }
    expect(keysOf(await watch.prints(keys.length))).toEqual(keys);
    expect(watch.stderr).toMatch(new RegExp(`Lost ${addressOf(victim)}.*\nResumed on`));
    expect((await watch.stop()).code).toBe(130);

    // The saved position is the cluster's, and a first host that is gone does not hold a command up.
    await orders.insertOne({ _id: 'later' });
    const resumed = await user.events(
      `shop.${signal}`,
      '--resume-after',
      '--limit',
      '1',
      '--uri',
      uriOf(victim, writer),
    );
    expect(keysOf(resumed)).toEqual(['later']);
    await expect
      .poll(() => user.run('status'))
      .toMatchObject({ code: 1, stdout: expect.stringMatching(`health\tdegraded[^]*${victim.id} .* is down`) });

    await victim.stop('SIGKILL');
    await cluster.restart(victim);
  },
);

test('node remove drains a node, even the one that is asked', async () => {
  const [first, second, leaving] = cluster.nodes;
  const user = new User(first.uri);
  await user.json('range', 'transfer', 'shop.led', '--to', leaving.id);

  expect(await user.json('node', 'remove', leaving.id, '--uri', leaving.uri)).toEqual({
    removed: leaving.id,
    remaining: [first.id, second.id],
  });
  expect((await user.json('node', 'list')).nodes.map((node) => node.id)).toEqual([first.id, second.id]);
  expect((await user.json('range', 'list')).ranges.map((range) => range.leader)).not.toContain(leaving.id);
});
