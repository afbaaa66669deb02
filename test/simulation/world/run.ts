import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate as settle } from 'node:timers/promises';
import { seedChance } from './chance.js';
import { type Layout, World } from './world.js';

/** A simulated crash never reaches the disk's own cache, so syncing a real disk would only be slow. */
const SCRATCH = existsSync('/dev/shm') ? '/dev/shm' : tmpdir();

interface Run {
  readonly seed: number;
  /** In simulated time. */
  readonly deadlineMs: number;
  readonly layout?: Layout;
  readonly trace?: ((line: string) => void) | undefined;
}

/** Makes a world, runs its clock until `play` ends or something fails, and clears it away. */
export async function inWorld<T>(
  { seed, deadlineMs, layout, trace }: Run,
  play: (world: World) => Promise<T>,
): Promise<T> {
  const world = new World(seed, mkdtempSync(join(SCRATCH, 'tesela-simulation-')), trace, layout);
  const restoreChance = seedChance(world.random.fork());
  // It would end a real node.
  process.on('unhandledRejection', world.fail);
  try {
    world.scheduler.after(deadlineMs, () => world.fail(new Error('the cluster did not converge')));
    return await world.scheduler.run(Promise.race([play(world), world.failure]));
  } finally {
    for (const host of world.hosts) host.crash();
    await settle();
    process.off('unhandledRejection', world.fail);
    restoreChance();
    rmSync(world.directory, { recursive: true });
  }
}
