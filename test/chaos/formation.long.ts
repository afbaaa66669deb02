import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFailed, onTestFinished, test } from 'vitest';
import { problemsOf } from '../../src/cli/admin/problems.js';
import { SeededCluster } from '../support/seeded-cluster.js';
import { VerifyRun } from '../support/verify.js';

const FORMATIONS = 20;
const PATIENCE = { timeout: 180_000, interval: 500 };

async function whenHealthy(cluster) {
  const problems = async () => problemsOf(await cluster.command({ teselaStatus: 1 }));
  await expect.poll(problems, PATIENCE).toEqual([]);
}

/** Five nodes in three zones, each started after a random moment. */
async function form() {
  const cluster = new SeededCluster([...'aabbc']);
  onTestFinished(() => cluster.dispose());
  onTestFailed(() => console.error(cluster.nodes.map(({ log }) => log).join('\n')));
  await Promise.all(cluster.nodes.map((node) => sleep(randomInt(500)).then(() => cluster.launch(node))));
  await whenHealthy(cluster);
  return cluster;
}

const identitiesOf = async (cluster) => {
  const statuses = await Promise.all(cluster.nodes.map((node) => cluster.command({ teselaStatus: 1 }, node)));
  return statuses.map(({ clusterId, node, nodes, voters }) => ({
    clusterId,
    node,
    size: nodes.length,
    wanted: voters.wanted,
  }));
};

test('five nodes that start at once with one line form one cluster', { repeats: FORMATIONS - 1 }, async () => {
  const identities = await identitiesOf(await form());
  const [{ clusterId }] = identities;
  expect(identities).toEqual([1, 2, 3, 4, 5].map((number) => ({ clusterId, node: `n${number}`, size: 5, wanted: 5 })));
});

test('verify passes while each node loses its disk, one moves, a zone dies and the authority is rotated', async () => {
  const cluster = await form();
  const { nodes } = cluster;
  const before = await identitiesOf(cluster);
  const run = new VerifyRun(cluster.uri, ['--duration', '30m', '--json']);
  onTestFinished(() => void run.process.kill('SIGKILL'));
  const underLoad = async (witness) => {
    const client = await witness.connect();
    await run.underLoad(client).finally(() => client.close());
  };
  const bringBack = async (...some) => {
    await Promise.all(some.map((node) => cluster.launch(node)));
    await whenHealthy(cluster);
    await underLoad(some[0]);
  };
  await underLoad(nodes[0]);

  for (const node of nodes) {
    await cluster.loseDisk(node);
    await bringBack(node);
  }

  const [, moving] = nodes;
  await moving.stop('SIGKILL');
  moving.host = cluster.newHost();
  await bringBack(moving);

  const zone = nodes.filter((node) => node.zone === 'b');
  await Promise.all(zone.map((node) => cluster.loseDisk(node)));
  await underLoad(moving);
  await bringBack(...zone);

  await cluster.command({ teselaRotateKeys: 1 });
  await underLoad(moving);
  await run.finish(before.map(({ node }) => node));
  expect(await identitiesOf(cluster)).toEqual(before);
});
