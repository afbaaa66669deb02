import { createHash } from 'node:crypto';
import { check } from '../../src/cli/verify/checker/check.js';
import { Evidence } from '../../src/cli/verify/checker/evidence.js';
import { decodeRecord } from '../../src/engine/storage/journal/encoding.js';
import type { JournalRecord } from '../../src/engine/storage/journal/record.js';
import { findOrigin, Observer } from './clients/observer.js';
import { Operator } from './clients/operator.js';
import { Session } from './clients/session.js';
import { COLLECTIONS, Workload } from './clients/workload.js';
import { probeBarriers } from './freshness.js';
import { checkIndexes } from './indexes.js';
import { checkClusterTime, checkDefinitions } from './invariants.js';
import { Nemesis } from './nemesis.js';
import { checkReplicas, isSettled } from './replicas.js';
import { inWorld } from './world/run.js';
import type { World } from './world/world.js';

const WRITERS = 6;
/** Simulated time in which a run must end, faults and convergence together. */
const DEADLINE_MS = 120_000;

export interface Summary {
  /** A hash of every byte of the journal, and of all that clients saw. */
  readonly fingerprint: string;
  readonly counts: Record<string, number>;
}

/** Runs the cluster of one seed through faults and then calm, and throws unless every guarantee held. */
export function simulate(seed: number, trace?: (line: string) => void): Promise<Summary> {
  return inWorld({ seed, trace, deadlineMs: DEADLINE_MS }, async (world) => {
    const evidence = await play(world);
    const [breach, ...others] = check(evidence);
    if (breach) {
      const events = breach.events.map((event) => `\n${JSON.stringify(event)}`).join('');
      throw new Error(`${breach.guarantee}: ${breach.message} (and ${others.length} more)${events}`);
    }
    checkDefinitions(evidence);
    checkReplicas(world);
    await Promise.all(world.hosts.map(checkIndexes));
    checkClusterTime(world);
    return summarize(world, evidence);
  });
}

async function play(world: World): Promise<Evidence> {
  const { hosts, random, journal } = world;
  const isServing = () => hosts.every(({ dispatcher }) => dispatcher);
  const founders = hosts.slice(0, random.chance(0.3) ? random.between(1, hosts.length) : undefined);
  for (const [at, host] of founders.entries()) host.start(at === 0);
  await world.until(() => founders.every(({ dispatcher }) => dispatcher));

  await world.control({ kind: 'configure', settings: world.settings });

  const evidence = new Evidence(await findOrigin(world));
  const workload = new Workload();
  const session = new Session(world, evidence, random.fork());
  const observers = hosts.map((host) => new Observer(world, host, evidence, random.fork()));
  const followed = Promise.all(observers.map((observer) => observer.follow())).catch(world.fail);
  while ((await workload.openAccounts(session)).outcome.is !== 'acknowledged');
  await endure(world, evidence, workload, observers);

  await world.until(isServing);
  for (const observer of observers) for (const name of COLLECTIONS) while (!(await observer.audit(name)));
  while (!evidence.last) {
    const write = await workload.insert(session, 'entries', [{}]);
    if (write.outcome.is === 'acknowledged') evidence.last = write;
  }
  await followed;
  await world.until(
    () =>
      hosts.every(({ engine }) => engine?.core.state.head.applied.position === journal.entries.length) &&
      isSettled(world),
    7,
  );
  return evidence;
}

/** Clients work while faults strike. They come in bursts, so that few operations still meet often. */
async function endure(world: World, evidence: Evidence, workload: Workload, observers: Observer[]): Promise<void> {
  const { scheduler, random } = world;
  // A long run outlasts the window of recent keys that the guards keep.
  const [lengthMs, burstEveryMs] = random.chance(0.15) ? [24_000, 2000] : [6000, 400];
  const untilMs = scheduler.nowMs + lengthMs;
  const repeat = async (stamina: number, step: () => Promise<unknown>) => {
    while (scheduler.nowMs < untilMs) {
      await step();
      if (!random.chance(stamina)) {
        await scheduler.sleep(burstEveryMs - (scheduler.nowMs % burstEveryMs) + random.between(0, 20));
      }
    }
  };
  const steps = Object.values(workload.steps).flatMap((step) => Array(random.between(1, 4)).fill(step));
  const operator = new Operator(world, workload, random.fork());
  await Promise.all([
    new Nemesis(world, random.fork()).run(untilMs),
    probeBarriers(world, random.fork(), untilMs),
    ...Array.from({ length: WRITERS }, () => {
      const session = new Session(world, evidence, random.fork());
      return repeat(0.7, () => random.pick(steps)(session, random));
    }),
    repeat(0.5, () => operator.redefine()),
    repeat(0.2, () => operator.redefine()),
    repeat(0.7, () => operator.relabel()),
    repeat(0.5, () => operator.reshape()),
    repeat(0, async () => void checkIndexes(random.pick(world.hosts)).catch(world.fail)),
    ...observers.map((observer) =>
      repeat(0.2, () => (random.chance(0.6) ? observer.resume() : observer.audit(random.pick(COLLECTIONS)))),
    ),
  ]);
}

function summarize({ journal, counts }: World, { writes, events, reads, readings }: Evidence): Summary {
  const hash = createHash('sha256').update(
    JSON.stringify([writes, events, reads, readings.map(({ through }) => through)]),
  );
  for (const { record } of journal.entries) hash.update(record);
  const records = journal.entries.map(({ record }) => decodeRecord(record));
  const items = records.flatMap((record) => record.items);
  const distinct = new Set(records.map(({ incarnation, sequence }) => `${incarnation}/${sequence}`));
  return {
    fingerprint: hash.digest('hex').slice(0, 16),
    counts: {
      ...counts,
      event: events.length,
      'acknowledged write': writes.filter(({ outcome }) => outcome.is === 'acknowledged').length,
      'unknown write': writes.filter(({ outcome }) => outcome.is === 'unknown').length,
      ...Object.fromEntries(
        ['place', 'hold', 'lack', 'recount', 'merge'].map((kind) => [
          `${kind} record`,
          items.filter((item) => item.kind === kind).length,
        ]),
      ),
      'record of a crowd': records.filter(({ items }) => items.length >= 8).length,
      'staged part': records.filter(({ parts }) => parts.length > 0).length,
      'parts of two commits': records.filter(({ parts }) => parts.length > 1).length,
      'record out of order': countOvertaken(records),
      'resent record': records.length - distinct.size,
    },
  };
}

/** How many records first came after one that their writer sent later. */
function countOvertaken(records: readonly JournalRecord[]): number {
  const sequences = new Map<number, number[]>();
  for (const { incarnation, sequence } of records)
    sequences.set(incarnation, [...(sequences.get(incarnation) ?? []), sequence]);
  const firsts = [...sequences.values()].map((all) => [...new Set(all)]);
  return firsts.flatMap((all) => all.filter((sequence, at) => sequence < (all[at - 1] ?? 0))).length;
}
