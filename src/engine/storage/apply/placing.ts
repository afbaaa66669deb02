import type { NodeId } from '../../base/peers.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { Announce, Drain, Hold, Lack, Place, Remove } from '../journal/record.js';
import type { ClusterState } from '../state/cluster-state.js';
import { ITEM_KINDS } from '../state/placements.js';
import { countDependingOn, placementsOf, shareWithNewcomer } from '../state/siting.js';

// The controls that change who belongs to the cluster and who keeps what. Each returns why it is void, if it is.

export function announce(
  state: ClusterState,
  { kind: _, saved, ...profile }: Announce,
  writer: NodeId,
  time: ClusterTime,
) {
  // A node that returns may have lost its data, and its saves must not count for that data before it has said so.
  const member = state.members.update(
    writer,
    state.members.get(writer)?.saved.position ? profile : { ...profile, saved },
  );
  if (profile.standing === 'live') state.members.update(writer, { isNewcomer: false });
  if (profile.standing === 'joining' && state.members.takesData(member)) shareWithNewcomer(state, writer, time);
  return undefined;
}

/** New data avoids draining nodes, so two drains at once could leave it all to one node, and that one just dead. */
export function changeDraining({ members }: ClusterState, { node, isDraining }: Drain): string | undefined {
  const others = members.list().filter(({ id }) => id !== node);
  const leaving = others.find((other) => other.isDraining);
  if (isDraining && leaving && others.filter((other) => members.takesData(other)).length < 2) {
    return `${leaving.id} is still draining, and the last nodes that store data are removed one at a time`;
  }
  members.update(node, { isDraining });
  return undefined;
}

export function remove(state: ClusterState, { node }: Remove, time: ClusterTime): string | undefined {
  if (!state.members.list().some(({ id }) => id !== node)) return 'it is the last node';
  if (countDependingOn(state, node, () => true) > 0) return 'it holds the only copy of some data';
  state.members.update(node, { standing: 'removed' });
  state.parts.discardAll(node);
  for (const kind of ITEM_KINDS) placementsOf(state, kind).forget(node, time);
  return undefined;
}

export function changePlacement(
  state: ClusterState,
  control: Place | Hold | Lack,
  writer: NodeId,
  time: ClusterTime,
): string | undefined {
  const placements = placementsOf(state, control.of);
  const { item } = control;
  const placedAt = placements.get(item)?.placedAt;
  if (placedAt === undefined) return 'it is gone';
  if (control.kind === 'lack') placements.lack(item, writer, time);
  else if (placedAt !== (control.kind === 'hold' ? control.placedAt : control.replaces)) return 'it was moved first';
  else if (control.kind === 'hold') placements.hold(item, writer);
  else if (control.target.some((node) => state.members.get(node)?.standing === 'removed')) return 'a node is gone';
  else placements.place(item, control.target, time);
  return undefined;
}
