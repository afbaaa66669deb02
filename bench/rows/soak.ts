import { setTimeout as sleep } from 'node:timers/promises';
import { perSecond } from '../harness/meter.js';
import { eventually } from '../harness/waiting.js';
import type { TeselaCluster } from '../servers/tesela-cluster.js';
import { clusterOf, type Row } from './row.js';
import { updateLoad } from './throughput.js';

const SAMPLES_A_HALF = 30;
const RECOUNT_MS = 1000;

/**
 * Updates with both images make the largest journal records, and leave the documents the same size.
 * etcd has levelled off if the peaks of the second half are no higher than those of the first.
 */
export function soak(durationMs: number): Row {
  return {
    name: 'soak',
    once: true,
    durationMs,
    figures: [
      { label: 'Soak, updates with both images', unit: 'updates/s' },
      { label: "Soak, etcd's peak memory, first half", unit: 'MiB' },
      { label: "Soak, etcd's peak memory, second half", unit: 'MiB' },
      { label: "Soak, etcd's peak disk, first half", unit: 'MiB' },
      { label: "Soak, etcd's peak disk, second half", unit: 'MiB' },
    ],
    async measure(setting) {
      const cluster = clusterOf(setting);
      // A day of history at full load would fill the disk. This is why the soak is the last row.
      await cluster.run('config', 'set', 'history-retention', '2m', '--yes');
      const load = await updateLoad(setting, { kind: 'images' });
      const halves = async () => [await peaks(cluster, durationMs / 2), await peaks(cluster, durationMs / 2)] as const;
      const [elapsedMs, [first, second]] = await Promise.all([
        setting.meter.time(() => load.run(durationMs)),
        halves(),
      ]);
      return [perSecond(load.operations, elapsedMs), first.memoryMiB, second.memoryMiB, first.diskMiB, second.diskMiB];
    },
  };
}

async function peaks(cluster: TeselaCluster, durationMs: number) {
  const startMs = performance.now();
  const peak = { memoryMiB: 0, diskMiB: 0 };
  for (let sample = 1; sample <= SAMPLES_A_HALF; sample++) {
    await sleep(Math.max(0, startMs + (durationMs * sample) / SAMPLES_A_HALF - performance.now()));
    // A file that etcd deletes while it is being counted fails the count.
    const { memoryMiB, diskMiB } = await eventually(() => cluster.etcdFootprint(), RECOUNT_MS);
    console.error(`etcd: ${Math.round(memoryMiB)} MiB of memory, ${Math.round(diskMiB)} MiB of disk`);
    peak.memoryMiB = Math.max(peak.memoryMiB, memoryMiB);
    peak.diskMiB = Math.max(peak.diskMiB, diskMiB);
  }
  return peak;
}
