import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFailed, onTestFinished, test } from 'vitest';
import { User } from '../cli/run.js';
import { machinesOf, peerPortOf, startNetworkedCluster } from '../support/networked-cluster.js';
import { VerifyRun } from '../support/verify.js';

/** Longer than a node takes to find that it has lost the journal. */
const PARTITION_MS = 6000;

test('verify passes under partitions between network namespaces', { timeout: 600_000 }, async () => {
  const { cluster, network } = await startNetworkedCluster(3);
  onTestFailed(() => console.error(cluster.nodes.map(({ id, log }) => `The log of ${id}:\n${log}`).join('\n')));
  const [a, b, c] = cluster.nodes;
  const separate = (some, others, port) => network.separate(machinesOf(some), machinesOf(others), port);
  const user = new User(cluster.uri);
  const awaitWrite = async ({ uri }) =>
    expect(await user.events('--limit', '1', '--op', 'update', '--uri', uri)).toHaveLength(1);

  const run = new VerifyRun(cluster.uri, ['--duration', '10m', '--json']);
  onTestFinished(() => void run.process.kill('SIGKILL'));
  onTestFailed(async () => console.error(await run.result));

  /** @param serving The nodes that must still deliver new writes while it lasts. */
  const partition = async (serving, cut) => {
    await awaitWrite(cluster);
    cut();
    await sleep(PARTITION_MS);
    for (const node of serving) await awaitWrite(node);
    network.heal();
    await cluster.whenLive();
  };
  // Clients still reach the node that is cut off. One of the three is etcd's leader.
  for (const node of cluster.nodes) {
    const others = cluster.nodes.filter((other) => other !== node);
    await partition(others, () => separate([node], others));
  }
  await partition([b, c], () => network.separate([a.machine], [b.machine, c.machine, network.client]));
  // It can send, but hears nothing.
  await partition([a, c], () => {
    for (const machine of machinesOf([a, c])) machine.mute([b.machine]);
  });
  // Only the third node reaches both.
  await partition([c], () => separate([a], [b]));
  // All have the journal, but one cannot reach the others' ranges.
  await partition(cluster.nodes, () => separate([c], [a, b], peerPortOf(cluster)));
  // No majority.
  await partition([], () => {
    separate([a], [b, c]);
    separate([b], [c]);
  });

  await awaitWrite(cluster);
  console.log((await run.finish(['n1', 'n2', 'n3'])).counts);
});
