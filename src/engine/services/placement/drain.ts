import { CommandError } from '../../base/errors.js';
import type { NodeId } from '../../base/peers.js';
import { sleep } from '../../base/time/clock.js';
import type { WriteCore } from '../../cluster/core.js';
import { isApplied } from '../../storage/journal/record.js';
import { ITEM_KINDS } from '../../storage/state/placements.js';
import { countDependingOn, placementsOf } from '../../storage/state/siting.js';

const POLL_MS = 50;
/** Several times what the largest range takes, and longer than a node that is down takes to count as dead. */
const STALLED_MS = 120_000;

/** Throws if taking the node out now, with no chance to copy from it, would lose data or leave it unreadable. */
function checkDispensable({ state }: WriteCore, node: NodeId): void {
  const count = countDependingOn(state, node, (other) => state.members.isLive(state.members.get(other)));
  if (count === 0) return;
  throw new CommandError(
    'IllegalOperation',
    `Removing ${node} could lose data: no live node has a copy of ${count} of its ranges and segments of history. ` +
      'Start it, or their other replicas, first. If they are gone for good, see `tesela recover`.',
  );
}

/** Has the balancer move everything off a live node. The replicas of one that is down are restored afterwards. */
export async function drain(core: WriteCore, node: NodeId): Promise<void> {
  const { state, writer, clock } = core;
  const { members } = state;
  const isLive = () => members.isLive(members.get(node));
  const heldCount = () => ITEM_KINDS.reduce((total, kind) => total + placementsOf(state, kind).countOn(node), 0);
  const hasHeir = members
    .list()
    .some((other) => other.id !== node && members.isLive(other) && members.takesData(other));
  if (!isLive() || !hasHeir) return checkDispensable(core, node);

  const verdict = await writer.control({ kind: 'drain', node, isDraining: true });
  if (!isApplied(verdict)) throw new CommandError('IllegalOperation', `${node} was not removed: ${verdict}`);
  try {
    for (let fewest = heldCount(), progressMs = clock.monotonicMs(); heldCount() > 0 && isLive(); ) {
      await sleep(clock, POLL_MS);
      core.checkServing();
      if (heldCount() < fewest) [fewest, progressMs] = [heldCount(), clock.monotonicMs()];
      if (clock.monotonicMs() - progressMs > STALLED_MS) {
        const problem = `${heldCount()} ranges and segments of history could not be moved off ${node}`;
        throw new CommandError('IllegalOperation', `${problem}, so it was not removed. See \`tesela status\`.`);
      }
    }
    checkDispensable(core, node);
  } catch (error) {
    if (error instanceof CommandError && error.is('IllegalOperation')) {
      await writer.control({ kind: 'drain', node, isDraining: false });
    }
    throw error;
  }
}
