import { CommandError } from '../../base/errors.js';
import type { Namespace } from '../../base/namespace.js';
import { type ClusterTime, describeTime } from '../../base/time/cluster-time.js';
import type { ReadCore } from '../../cluster/core.js';
import type { Page, Selection } from '../../storage/history/events/selection.js';
import { comparePositions, endOf, type Position } from '../../storage/history/token.js';
import { readPage } from '../placement/pages.js';
import type { Scope } from './scope.js';

// A recovery may lose documents, and no event says which. Whoever mirrors such a collection would be wrong for good,
// so a stream of it gives what came before the recovery, and then fails.

export interface Loss {
  readonly time: ClusterTime;
  readonly namespace: Namespace;
}

/** The first that a stream which starts at this time would have to cross. */
export function lossAhead({ state }: ReadCore, scope: Scope, start: ClusterTime): Loss | undefined {
  for (const [time, namespaces] of state.lineage.lossesFrom(start)) {
    const namespace = namespaces.find((each) => scope.contains(each));
    if (namespace) return { time, namespace };
  }
  return undefined;
}

export async function readPageBefore(
  loss: Loss,
  core: ReadCore,
  position: Position,
  selection: Selection,
): Promise<Page> {
  const end = endOf(loss.time);
  if (comparePositions(position, end) >= 0) {
    throw new CommandError(
      'ChangeStreamFatalError',
      `The cluster was recovered to ${describeTime(loss.time)} without some documents or changes of ${loss.namespace}, ` +
        'and no event tells which. Copy the data again and follow it from then on. A consumer must be dropped first.',
    );
  }
  const page = await readPage(core, position, selection);
  if (comparePositions(page.through, end) <= 0) return page;
  return { events: page.events.filter(({ time }) => time <= loss.time), through: end };
}
