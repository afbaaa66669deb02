import { readFileSync } from 'node:fs';
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import { TestCluster } from '../../support/cluster.js';
import { TestNode } from '../../support/node.js';
import { CROWDS, fill } from './crowds.js';

// Each node is told that it has 1 GiB. The most that its process has ever held, as Linux counts it, must be less.

const FLAGS = ['--memory', '1GiB'];
const CAP_MIB = 1024;

const peakMibOf = ({ process: { pid } }) =>
  Number(/^VmHWM:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024;

describe.each([
  ['one node', () => TestNode.start(FLAGS)],
  ['three nodes', () => TestCluster.start({ size: 3, flags: FLAGS })],
])('%s under a cap of 1 GiB', (_, start) => {
  let started;
  const scene = { nodes: [], client: undefined, db: undefined };

  beforeAll(async () => {
    started = await start();
    scene.nodes = started.nodes ?? [started];
    scene.client = await scene.nodes[0].connect();
    scene.db = scene.client.db('overload');
    await fill(scene.db);
  }, 300_000);
  afterAll(() => started?.dispose());

  afterEach(async () => {
    console.log(`peak MiB: ${scene.nodes.map((node) => Math.round(peakMibOf(node))).join(', ')}`);
    for (const node of scene.nodes) {
      expect(node.process.exitCode, node.log).toBeNull();
      expect(peakMibOf(node)).toBeLessThan(CAP_MIB);
      const client = await node.connect({ directConnection: true });
      await vi.waitFor(() => client.db('admin').command({ killAllSessions: [] }), 60_000);
      expect(await client.db('overload').collection('small').findOne({ _id: 1 })).toEqual({ _id: 1, n: 7919 });
      await client.close();
    }
  }, 120_000);

  test.each(Object.keys(CROWDS))('outlives %s', (name) => CROWDS[name](scene), 900_000);

  test('outlives all of them at once', () => Promise.all(Object.values(CROWDS).map((crowd) => crowd(scene))), 900_000);
});
