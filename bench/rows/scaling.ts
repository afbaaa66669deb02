import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Meter, median, percentile } from '../harness/meter.js';
import type { TeselaCluster } from '../servers/tesela-cluster.js';
import { insertToEventMs, writeToEventMs } from './latency.js';
import { fill, watch } from './load.js';
import { clusterOf, type Row, type Setting } from './row.js';

const MANY_RANGES = 10_000;
const SPLITS_AT_ONCE = 50;
/** Longer than the balancer takes to find that nothing is happening. */
const CALM_MS = 35_000;
const IDLE_MS = 30_000;

const GROWTH_ORDERS = 200_000;
const GROWTH_RANGE_SIZE = '4MiB';
/** Longer than the balancer leaves a new range alone. */
const BALANCED_MS = 15_000;

/** Of all threads of the daemons, as Linux counts it. */
function processorMs({ nodes }: TeselaCluster): number {
  const threads = nodes.flatMap(({ program }) =>
    readdirSync(`/proc/${program?.pid}/task`).map((thread) => `/proc/${program?.pid}/task/${thread}/schedstat`),
  );
  return threads.reduce((total, path) => total + Number.parseInt(readFileSync(path, 'utf8'), 10) / 1e6, 0);
}

export const manyRanges: Row = {
  name: 'many-ranges',
  once: true,
  patienceMs: 600_000,
  figures: ['one range', `${MANY_RANGES.toLocaleString('en')} ranges`].flatMap((count) => [
    { label: `Write to event, ${count}`, unit: 'ms' },
    { label: `Processor time of an idle node each second, ${count}`, unit: 'ms' },
  ]),
  async measure(setting) {
    const cluster = clusterOf(setting);
    const [first] = cluster.nodes;
    const values: number[] = [];
    for (const count of [1, setting.scaled(MANY_RANGES)]) {
      const table = await cluster.store.createTable(setting.scope);
      // Orders have ids from 0 up, so they all land in the last range.
      const split = (at: number) => cluster.store.command({ split: table.name, middle: { _id: -at } }, 'admin');
      for (let at = 1; at < count; at += SPLITS_AT_ONCE) {
        await Promise.all(Array.from({ length: Math.min(SPLITS_AT_ONCE, count - at) }, (_, more) => split(at + more)));
      }
      await cluster.whenBalanced(CALM_MS);
      const beforeMs = processorMs(cluster);
      await sleep(IDLE_MS);
      const idleMs = (processorMs(cluster) - beforeMs) / cluster.nodes.length / (IDLE_MS / 1000);
      await cluster.moveRange(table.name, 0, await cluster.idOf(first as NonNullable<typeof first>));
      values.push(median(await insertToEventMs(setting, table.through(first?.address ?? ''))), idleMs);
    }
    return values;
  },
};

/** It leaves the cluster with five nodes, and so comes last. */
export const growth: Row = {
  name: 'growth',
  once: true,
  patienceMs: 600_000,
  figures: [
    { label: 'Disk of each of three nodes', unit: 'MiB' },
    { label: 'Disk of the fullest of five', unit: 'MiB' },
    { label: 'Disk of the emptiest of five', unit: 'MiB' },
    { label: 'Write to event while data moves, median', unit: 'ms' },
    { label: 'Write to event while data moves, p99', unit: 'ms' },
  ],
  async measure(setting) {
    const cluster = clusterOf(setting);
    await cluster.run('config', 'set', 'range-size', GROWTH_RANGE_SIZE);
    await fill(setting.scope, await cluster.store.createTable(setting.scope), setting.scaled(GROWTH_ORDERS));
    await cluster.whenBalanced(BALANCED_MS);
    const before = await cluster.dataMiB();
    await cluster.run('config', 'set', 'balancer', 'off');
    for (let added = 0; added < 2; added++) await cluster.add();
    await cluster.run('config', 'set', 'balancer', 'on');
    const samples = await latenciesWhileMoving(setting, cluster);
    await cluster.whenBalanced(BALANCED_MS);
    const after = await cluster.dataMiB();
    return [median(before), Math.max(...after), Math.min(...after), median(samples), percentile(samples, 99)];
  },
};

async function latenciesWhileMoving({ scope }: Setting, cluster: TeselaCluster): Promise<number[]> {
  const table = await cluster.store.createTable(scope);
  const { events } = await watch(scope, table, { view: { kind: 'plain' }, urgent: true });
  const { insert } = await table.connect(scope);
  const samples: number[] = [];
  do samples.push(...(await writeToEventMs(new Meter(1000), insert, events)));
  while (await cluster.isMoving());
  return samples;
}
