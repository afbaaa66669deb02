import { setImmediate } from 'node:timers/promises';
import { FIRST_NODE, newClusterId } from '../../daemon/backbone/backbone.js';
import type { Source } from '../../engine/services/rebuild/node-copy.js';
import { type Rebuilt, rebuild } from '../../engine/services/rebuild/rebuild.js';
import type { ReplayPlan } from '../../engine/services/rebuild/replay.js';
import { ProgressLine } from '../output/progress.js';
import { formatCount, formatElapsed } from '../units.js';

export interface NewCluster extends Rebuilt {
  readonly clusterId: string;
}

/** Makes `directory` the state of a new cluster's first node. */
export async function rebuildFrom(
  sources: readonly Source[],
  directory: string,
  interruption: AbortSignal,
  replay?: ReplayPlan,
): Promise<NewCluster> {
  const clusterId = newClusterId();
  const line = new ProgressLine();
  const startedMs = performance.now();
  const work = replay
    ? `Replaying ${formatCount(replay.increments.length, 'increment')}`
    : `Merging the data of ${formatCount(sources.length, 'node')}`;
  const pause = async () => {
    // A signal is only heard between turns.
    await setImmediate();
    interruption.throwIfAborted();
    line.show(`${work}, ${formatElapsed(performance.now() - startedMs)}`);
  };
  try {
    return { ...(await rebuild({ sources, directory, clusterId, node: FIRST_NODE, replay, pause })), clusterId };
  } finally {
    line.clear();
  }
}
