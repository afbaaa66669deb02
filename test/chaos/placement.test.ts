import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { TestCluster } from '../support/cluster.js';
import { VerifyRun } from '../support/verify.js';

let cluster: TestCluster;
let run: VerifyRun;

beforeAll(async () => {
  cluster = await TestCluster.start({ size: 5 });
});
afterEach(() => run.process.kill('SIGKILL'));
afterAll(() => cluster?.dispose());

test('verify passes on five nodes while the balancer moves tiny ranges off nodes that are killed, and back', async () => {
  const { nodes } = cluster;
  await cluster.command({ setClusterParameter: { teselaRangeSize: { bytes: 64 * 1024 } } });
  await cluster.command({ setClusterParameter: { teselaRepairAfter: { seconds: 1 } } });
  const witness = nodes[4];
  const client = await witness.connect();
  const ballast = client.db('shop').collection('ballast');
  await ballast.insertMany(Array.from({ length: 2000 }, (_, _id) => ({ _id, text: 'x'.repeat(500) })));
  const heldBy = async ({ id }) =>
    (await cluster.command({ teselaStatus: 1 }, witness)).nodes.find((node) => node.id === id).holds;
  const patience = { timeout: 90_000, interval: 250 };

  run = new VerifyRun(cluster.uri, ['--duration', '10m', '--json']);
  for (const node of nodes.slice(0, 2)) {
    await run.underLoad(client);
    await expect.poll(() => heldBy(node), patience).toBeGreaterThan(5);
    await node.stop('SIGKILL');
    await expect.poll(() => heldBy(node), patience).toBe(0);
    await run.underLoad(client);
    await cluster.restart(node);
  }
  await expect.poll(() => heldBy(nodes[1]), patience).toBeGreaterThan(5);
  await run.finish(nodes.map(({ id }) => id));
  expect(await (await nodes[0].connect()).db('shop').collection('ballast').countDocuments()).toBe(2000);
}, 400_000);
