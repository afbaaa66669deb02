import { randomInt } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { problemsOf } from '../../../src/cli/admin/problems.js';
import { Random } from '../../../src/cli/verify/random.js';
import { User } from '../../cli/run.js';
import { startNetworkedCluster } from '../../support/networked-cluster.js';
import { VerifyRun } from '../../support/verify.js';
import {
  CLIENT_OPTIONS,
  startBackups,
  startDelivery,
  startLiveQueries,
  startMigration,
  startShop,
} from './activities.js';
import { drawFault, FAULTS } from './faults.js';
import { Loops } from './loops.js';
import { StallGauge } from './stalls.js';
import { growthIn, peaksOf, usageOfNode, usageOfProcess } from './usage.js';

const MINUTES = Number(process.env.MINUTES ?? 30);
const SEED = Number(process.env.SEED ?? randomInt(2 ** 32 - 1));
const WRITERS = process.env.WRITERS ?? '2';
const LOGS = '.cache/trial';
/** Short, so that history stops growing early in the run, and longer than one of verify's rounds. */
const RETENTION_SECONDS = 180;
const RECOVERY = { timeout: 120_000, interval: 500 };

const FOLLOWERS = ['live query 1', 'live query 2', 'live query 3', 'delivery', 'migration'];
/** A majority is always up, so writes wait only for an election. A follower may be on the node that is away. */
const STALL_SECONDS_MAX = { writes: 10, ...Object.fromEntries(FOLLOWERS.map((name) => [name, 45])), backups: 150 };

/** Every node is live and votes, and every range has its replicas, so the next fault again leaves enough of them. */
async function expectWhole(cluster) {
  for (const witness of cluster.nodes) {
    const status = await cluster.command({ teselaStatus: 1 }, witness);
    expect(problemsOf(status)).toEqual([]);
    expect(status.nodes).toMatchObject(cluster.nodes.map(() => ({ state: 'live', etcd: 'voter' })));
  }
}

/** What the activities share. Its `signal` is aborted with the first thing that goes wrong in the background. */
async function setScene(cluster) {
  const failure = new AbortController();
  const fail = (error) => failure.abort(error);
  const [user, runs] = [new User(cluster.uri), {}];
  const [writers, readers] = [new Loops(fail), new Loops(fail)];
  onTestFinished(() => void Promise.all([writers.stop(), readers.stop()]));

  /** Starts a command that must outlast every fault. */
  const keepRunning = (name, ...args) => {
    const run = user.start(...args);
    runs[name] = run;
    void run.ended.then(
      ({ code, stderr }) => run.process.killed || fail(new Error(`The ${name} ended with ${code}: ${stderr}`)),
    );
    return run;
  };
  const client = await cluster.connect(CLIENT_OPTIONS);
  const [random, stalls, { signal }] = [new Random(SEED + 1), new StallGauge(), failure];
  return { cluster, client, user, seed: SEED, random, stalls, writers, readers, runs, keepRunning, signal };
}

function saveLogs({ cluster, runs }, rounds) {
  mkdirSync(LOGS, { recursive: true });
  for (const { id, log } of cluster.nodes) writeFileSync(join(LOGS, `${id}.log`), log);
  for (const [name, { stderr }] of Object.entries(runs)) writeFileSync(join(LOGS, `${name}.log`), stderr);
  writeFileSync(join(LOGS, 'rounds.json'), JSON.stringify(rounds, null, 1));
}

/** Waits until the cluster is whole and every follower has caught up, and gives what each process then uses. */
async function recover({ cluster, stalls, runs, signal }) {
  const healedMs = Date.now();
  const usage = await vi.waitFor(async () => {
    if (signal.aborted) return undefined;
    expect(stalls.behind(FOLLOWERS, healedMs), 'These have stalled').toEqual([]);
    await expectWhole(cluster);
    const ofNodes = await Promise.all(cluster.nodes.map(async (node) => [node.id, await usageOfNode(node)]));
    const ofRuns = Object.entries(runs).map(([name, { process }]) => [name, usageOfProcess(process)]);
    return Object.fromEntries([...ofNodes, ...ofRuns]);
  }, RECOVERY);
  signal.throwIfAborted();
  return usage;
}

/** For each kind of fault, how often it struck and the longest stall of each activity, in seconds. */
function stallsByFault(rounds) {
  const table = {};
  for (const { fault, stalls } of rounds) {
    for (const row of [fault, 'any']) {
      table[row] ??= { times: 0 };
      table[row].times++;
      for (const [name, seconds] of Object.entries(stalls)) table[row][name] = Math.max(table[row][name] ?? 0, seconds);
    }
  }
  return table;
}

const rounds = [];

test(`five nodes lose nothing and keep going through ${MINUTES} minutes of random faults, with seed ${SEED}`, async () => {
  console.log(`The seed is ${SEED}. Logs are kept in ${LOGS}.`);
  const { cluster, network } = await startNetworkedCluster(5);
  await cluster.command({ setClusterParameter: { teselaHistoryRetention: { seconds: RETENTION_SECONDS } } });
  await cluster.command({ setClusterParameter: { teselaImages: { enabled: true } } });
  const scene = await setScene(cluster);
  onTestFinished(() => saveLogs(scene, rounds));

  await startShop(scene);
  const [delivery, migration] = await Promise.all([startDelivery(scene), startMigration(scene)]);
  // The backup is checked last, when nothing else writes.
  const checks = { 'live queries': startLiveQueries(scene), delivery, migration, backups: startBackups(scene) };
  const flags = ['--duration', `${MINUTES + 30}m`, '--seed', String(SEED), '--writers', WRITERS, '--json'];
  const verify = new VerifyRun(cluster.uri, flags);
  onTestFinished(() => void verify.process.kill('SIGKILL'));
  await verify.underLoad(scene.client);
  await recover(scene);
  scene.stalls.take();

  const random = new Random(SEED);
  const startedMs = performance.now();
  const elapsedSeconds = () => Math.round((performance.now() - startedMs) / 1000);
  while (elapsedSeconds() < MINUTES * 60 && verify.process.exitCode === null) {
    const { name: fault, victims, outageMs } = drawFault(random, cluster.nodes);
    const ids = victims.map(({ id }) => id).join(' and ');
    console.log(`${new Date().toISOString()} ${ids}: ${fault}, for ${outageMs} ms`);
    await FAULTS[fault]({ cluster, network, victims, outageMs });
    await sleep(random.between(2000, 8000));
    const usage = await recover(scene);
    rounds.push({ second: elapsedSeconds(), fault, victims: ids, stalls: scene.stalls.take(), usage });
    console.log(`  longest stalls, in seconds: ${JSON.stringify(rounds.at(-1).stalls)}`);
    saveLogs(scene, rounds);
  }

  const stalls = stallsByFault(rounds);
  console.log('The peak of each figure, in each sixth of the run:');
  console.table(peaksOf(rounds, 6));
  console.log('The longest stalls, in seconds:');
  console.table(stalls);
  for (const [name, secondsMax] of Object.entries(STALL_SECONDS_MAX)) {
    expect.soft(stalls.any?.[name], `The longest stall of ${name}`).toBeLessThan(secondsMax);
  }

  console.log('Verified:', (await verify.finish(cluster.nodes.map(({ id }) => id).sort())).counts);
  await scene.writers.stop();
  for (const [name, check] of Object.entries(checks)) {
    await check();
    console.log(`The ${name}: equal.`);
  }
  await scene.readers.stop();
  scene.signal.throwIfAborted();
});

// History must have reached its full size within the first third.
test.runIf(MINUTES * 60 >= 3 * RETENTION_SECONDS)('nothing grows, in a trial of nine minutes or more', () => {
  expect(rounds.length).toBeGreaterThanOrEqual(6);
  expect(growthIn(rounds)).toEqual([]);
});
