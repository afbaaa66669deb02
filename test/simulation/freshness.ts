import type { Random } from '../../src/cli/verify/random.js';
import { CommandError } from '../../src/engine/base/errors.js';
import type { Host } from './world/host.js';
import type { World } from './world/world.js';

/** Barriers that wait at once on one node. Later ones meet a round that is under way, or one that gathers a crowd. */
const WAITING_MAX = 24;
const CROWD = 10;

/**
 * Asks the nodes for barriers far more often than clients read. Each must take its node past whatever any serving node
 * had applied before it was asked for, since that node could have shown it to a client.
 */
export async function probeBarriers(world: World, random: Random, untilMs: number): Promise<void> {
  const { hosts, scheduler } = world;
  /** How many barriers wait in each life of a node. Those of a life that has ended may never return. */
  const waiting = new Map<unknown, number>();
  let shownTime = 0;

  const probe = async (host: Host) => {
    const core = host.dispatcher && host.engine?.core;
    if (!core || (waiting.get(core) ?? 0) >= WAITING_MAX) return;
    const owedTime = shownTime;
    const isBehind = core.replica.time < owedTime;
    waiting.set(core, (waiting.get(core) ?? 0) + 1);
    try {
      await core.barrier();
      if (core.replica.time < owedTime) {
        throw new Error(`a barrier on ${host.id} ended at time ${core.replica.time}, when ${owedTime} had been shown`);
      }
      if (isBehind) world.note('barrier on a node that was behind', host.id);
    } catch (error) {
      if (!(error instanceof CommandError)) throw error;
    } finally {
      waiting.set(core, (waiting.get(core) as number) - 1);
    }
  };

  while (scheduler.nowMs < untilMs) {
    for (const { dispatcher, engine } of hosts) {
      if (dispatcher && engine) shownTime = Math.max(shownTime, engine.core.replica.time);
    }
    const host = random.pick(hosts);
    for (let left = random.chance(0.1) ? CROWD : 1; left > 0; left--) probe(host).catch(world.fail);
    await scheduler.sleep(random.between(1, random.pick([3, 40])));
  }
}
