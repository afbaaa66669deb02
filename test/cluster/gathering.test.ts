import { expect, test } from 'vitest';
import { Random } from '../../src/cli/verify/random.js';
import { Gathering } from '../../src/engine/base/time/gathering.js';
import { shareRuns } from '../../src/engine/base/time/share-runs.js';
import { Scheduler } from '../simulation/world/scheduler.js';

const ROUND_MS = 2;
const RUN_MS = 1000;

/** Runs the callers in simulated time against rounds of a fixed length. */
async function measure(gathers, callers) {
  const scheduler = new Scheduler();
  const clock = {
    monotonicMs: () => scheduler.nowMs,
    after: (delayMs, action) => scheduler.after(delayMs, action),
    turn: () => scheduler.sleep(0),
  };
  const waitsMs = [];
  let roundCount = 0;
  const round = () => {
    roundCount++;
    return scheduler.sleep(ROUND_MS);
  };
  const join = shareRuns(round, gathers ? new Gathering(clock) : undefined);
  const call = async () => {
    const calledMs = scheduler.nowMs;
    await join();
    waitsMs.push(scheduler.nowMs - calledMs);
  };
  await scheduler.run(callers(scheduler, call, new Random(1)));
  // A shorter wait would have shared a round that began before the call.
  expect(Math.min(...waitsMs)).toBeGreaterThan(ROUND_MS - 1e-6);
  return { callsPerRound: waitsMs.length / roundCount, meanMs: waitsMs.reduce((a, b) => a + b) / waitsMs.length };
}

const busyClients = (count) => (scheduler, call, random) =>
  Promise.all(
    Array.from({ length: count }, async () => {
      while (scheduler.nowMs < RUN_MS) await scheduler.sleep(random.between(1, 10) / 10).then(call);
    }),
  );

const pacedRequests = async (scheduler, call, random) => {
  const calls = [];
  while (scheduler.nowMs < RUN_MS) {
    await scheduler.sleep(random.between(1, 40) / 100);
    calls.push(call());
  }
  await Promise.all(calls);
};

test('busy clients come to share one round, and wait less for it', async () => {
  const [plain, gathered] = [await measure(false, busyClients(20)), await measure(true, busyClients(20))];
  expect(plain.callsPerRound).toBeLessThan(11);
  expect(gathered.callsPerRound).toBeGreaterThan(19);
  expect(gathered.meanMs).toBeLessThan(0.8 * plain.meanMs);
});

test('a lone client never waits for others', async () => {
  expect((await measure(true, busyClients(1))).meanMs).toBeCloseTo(ROUND_MS);
});

test('requests that come at their own pace are hardly delayed', async () => {
  const [plain, gathered] = [await measure(false, pacedRequests), await measure(true, pacedRequests)];
  expect(gathered.meanMs).toBeLessThan(1.25 * plain.meanMs);
});
