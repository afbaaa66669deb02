import { randomInt } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Random } from '../../../src/cli/verify/random.js';
import { TestCluster } from '../../support/cluster.js';
import { VerifyRun } from '../../support/verify.js';
import { FAULTS, GENTLE_FAULTS } from './faults.js';
import { StallGauge, usageOf } from './gauges.js';

const MINUTES = Number(process.env.MINUTES ?? 30);
const SEED = Number(process.env.SEED ?? randomInt(2 ** 32 - 1));
const WRITERS = process.env.WRITERS ?? '8';
const LOGS = '.cache/endurance';
/** Short, so that history stops growing early in the run, and longer than one of verify's rounds. */
const RETENTION_SECONDS = 180;
const RECOVERY_MS_MAX = 120_000;

/** Every node is live and votes, so the next fault again leaves a majority. */
async function whenWhole(cluster) {
  await vi.waitFor(
    async () => {
      for (const witness of cluster.nodes) {
        const { nodes } = await cluster.command({ teselaStatus: 1 }, witness);
        expect(nodes).toMatchObject(cluster.nodes.map(() => ({ state: 'live', etcd: 'voter' })));
        await usageOf(witness);
      }
    },
    { timeout: RECOVERY_MS_MAX, interval: 500 },
  );
}

/** The greatest of each figure, by node, in each third of the run. */
function peaksOf(rounds) {
  const peaks = {};
  for (const { second, usage } of rounds) {
    const third = Math.min(3, 1 + Math.floor(second / (MINUTES * 20)));
    for (const [id, figures] of Object.entries(usage)) {
      peaks[`${id}, third ${third}`] ??= {};
      const peak = peaks[`${id}, third ${third}`];
      for (const [name, value] of Object.entries(figures)) peak[name] = Math.max(peak[name] ?? 0, value);
    }
  }
  return Object.fromEntries(Object.entries(peaks).sort());
}

function stallsOf(rounds) {
  const stalls = {};
  for (const { fault, stallMs } of rounds) {
    const { times = 0, longestStallMs = 0 } = stalls[fault] ?? {};
    stalls[fault] = { times: times + 1, longestStallMs: Math.max(longestStallMs, stallMs) };
  }
  return stalls;
}

test(`verify passes through ${MINUTES} minutes of random faults, with seed ${SEED}`, async () => {
  const random = new Random(SEED);
  const cluster = await TestCluster.start();
  const { nodes } = cluster;
  mkdirSync(LOGS, { recursive: true });
  const saveLogs = () => nodes.map(({ id, log }) => writeFileSync(`${LOGS}/${id}.log`, log));
  onTestFinished(() => saveLogs() && cluster.dispose());
  await cluster.command({ setClusterParameter: { teselaHistoryRetention: { seconds: RETENTION_SECONDS } } });
  await whenWhole(cluster);
  const options = { serverSelectionTimeoutMS: 1000, heartbeatFrequencyMS: 500 };
  const stalls = new StallGauge(await Promise.all(nodes.map((node) => node.connect(options))));
  onTestFinished(() => stalls.stop());
  const flags = ['--duration', `${2 * MINUTES}m`, '--seed', String(SEED), '--writers', WRITERS, '--json'];
  const run = new VerifyRun(cluster.uri, flags);
  onTestFinished(() => run.process.kill('SIGKILL'));

  const rounds = [];
  const startedAt = performance.now();
  const elapsedSeconds = () => Math.round((performance.now() - startedAt) / 1000);
  while (elapsedSeconds() < MINUTES * 60 && run.process.exitCode === null) {
    const node = random.pick(nodes);
    // The first daemon is never restarted, so that a leak has the whole run to show.
    const fault = random.pick(Object.keys(node === nodes[0] ? GENTLE_FAULTS : FAULTS));
    await FAULTS[fault](node, random.between(2000, 10_000));
    await whenWhole(cluster);
    await sleep(random.between(5000, 15_000));
    await whenWhole(cluster);
    const usage = Object.fromEntries(await Promise.all(nodes.map(async (each) => [each.id, await usageOf(each)])));
    rounds.push({ second: elapsedSeconds(), node: node.id, fault, ...stalls.take(), usage });
    console.log(JSON.stringify(rounds.at(-1)));
    saveLogs();
  }

  const peaks = peaksOf(rounds);
  console.table(peaks);
  console.table(stallsOf(rounds));
  console.log((await run.finish(nodes.map(({ id }) => id))).counts);
  // Caches, history and etcd's log fill in the first third.
  for (const [name, value] of Object.entries(peaks['n1, third 3'])) {
    expect(value, `${name} kept growing`).toBeLessThan(1.5 * peaks['n1, third 2'][name]);
  }
});
