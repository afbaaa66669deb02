import type { NodeId } from '../../base/peers.js';
import type { ClusterState } from './cluster-state.js';
import { goalOf, ITEM_KINDS, type ItemKind, type Placements } from './placements.js';
import { fillAcrossZones } from './zones.js';

// Where apply puts what is new. It is quick and rough, and the balancer evens things out later.

export const placementsOf = ({ ranges, segments }: ClusterState, kind: ItemKind): Placements =>
  kind === 'range' ? ranges.placements : segments.placements;

/**
 * The live nodes with the fewest, spread over zones, and then the others: one that is down finds the item in the
 * journal on its return.
 */
export function firstReplicas(state: ClusterState, kind: ItemKind, preferred?: NodeId): NodeId[] {
  const { members, head } = state;
  const placements = placementsOf(state, kind);
  const willing = members.list().filter((member) => members.takesData(member));
  const candidates = (willing.length > 0 ? willing : members.list())
    .map((member) => ({
      id: member.id,
      zone: member.zone,
      isLive: members.isLive(member),
      count: member.id === preferred ? -1 : placements.countOn(member.id),
    }))
    .sort((a, b) => a.count - b.count);
  const [live, others] = [candidates.filter(({ isLive }) => isLive), candidates.filter(({ isLive }) => !isLive)];
  const { replicas } = head.settings;
  return fillAcrossZones(fillAcrossZones([], live, replicas), others, replicas)
    .map(({ id }) => id)
    .sort();
}

/** A node that starts takes a copy of whatever has too few, so that `live` means that it can stand in for another. */
export function shareWithNewcomer(state: ClusterState, node: NodeId, time: number): void {
  for (const kind of ITEM_KINDS) {
    const placements = placementsOf(state, kind);
    for (const [item, placement] of [...placements.entries()]) {
      const goal = goalOf(placement);
      if (goal.length < state.head.settings.replicas && !goal.includes(node)) placements.extend(item, node, time);
    }
  }
}

/** How many ranges and segments have no replica besides this node that passes the test. */
export function countDependingOn(state: ClusterState, node: NodeId, isSound: (other: NodeId) => boolean): number {
  return ITEM_KINDS.flatMap((kind) => placementsOf(state, kind).groups())
    .filter(({ nodes }) => nodes.includes(node) && !nodes.some((other) => other !== node && isSound(other)))
    .reduce((total, { count }) => total + count, 0);
}
