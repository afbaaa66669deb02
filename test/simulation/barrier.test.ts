import { expect, test } from 'vitest';
import { inWorld } from './world/run.js';

// The two cases of a node that has just joined, which random faults seldom bring about.

/** Two nodes have formed a cluster, and a third has yet to start. */
const beforeJoining = (play) =>
  inWorld({ seed: 1, deadlineMs: 60_000, layout: { size: 3 } }, async (world) => {
    for (const [at, host] of world.hosts.slice(0, 2).entries()) {
      host.start(at === 0);
      await world.until(() => host.dispatcher);
    }
    await world.scheduler.sleep(200);
    await play(world, ...world.hosts);
  });

test('a newcomer serves only once an older node has heard of it', () =>
  beforeJoining(async (world, first, second, newcomer) => {
    first.machine.isCutFromJournal = second.machine.isCutFromJournal = true;
    newcomer.start();
    await world.until(() => newcomer.engine?.core.state.members.get(newcomer.id));
    await world.scheduler.sleep(1500);
    expect(newcomer.dispatcher).toBeUndefined();
    second.machine.isCutFromJournal = false;
    await world.until(() => newcomer.dispatcher);
  }));

test('a barrier that hears of a newcomer while it waits asks that one too', () =>
  beforeJoining(async (world, reader, witness, newcomer) => {
    const { journal, scheduler } = world;
    reader.machine.hearsJournalThrough = journal.entries.length;
    newcomer.start();
    await world.until(() => newcomer.dispatcher);
    witness.machine.hearsJournalThrough = journal.entries.length;
    await scheduler.sleep(100);
    const acknowledgedAt = await newcomer.engine.core.writer.control({ kind: 'configure', settings: {} });

    const { core } = reader.engine;
    expect(core.state.members.get(newcomer.id)).toBeUndefined();
    const seenAt = core.barrier().then(() => core.replica.time);
    await scheduler.sleep(100);
    reader.machine.hearsJournalThrough = witness.machine.hearsJournalThrough;
    await scheduler.sleep(500);
    reader.machine.hearsJournalThrough = Number.POSITIVE_INFINITY;
    expect(await seenAt).toBeGreaterThanOrEqual(acknowledgedAt);
  }));
