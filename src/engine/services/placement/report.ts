import type { NodeId } from '../../base/peers.js';
import type { ClusterState } from '../../storage/state/cluster-state.js';
import type { ItemKind } from '../../storage/state/placements.js';
import { placementsOf } from '../../storage/state/siting.js';
import { countInZoneOf } from '../../storage/state/zones.js';

export interface Replication {
  readonly total: number;
  readonly moving: number;
  /** With fewer running replicas than the setting and the number of nodes allow, but at least one. */
  readonly underReplicated: number;
  readonly unavailable: number;
  /** How many items have several replicas that are all in one zone, although there are other zones. */
  readonly inOneZone: number;
}

export function replicationOf(state: ClusterState, kind: ItemKind): Replication {
  const { members, head } = state;
  const placements = placementsOf(state, kind);
  const storing = members.list().filter((node) => members.takesData(node));
  const wanted = Math.min(head.settings.replicas, storing.length);
  const running = new Set<NodeId>(members.list().flatMap((member) => (members.isDown(member) ? [] : member.id)));
  const countWith = (test: (runningCount: number, nodes: readonly NodeId[]) => boolean) =>
    placements
      .groups()
      .filter(({ nodes }) => test(nodes.filter((node) => running.has(node)).length, nodes))
      .reduce((total, { count }) => total + count, 0);
  const isInOneZone = (nodes: readonly NodeId[]) => {
    const [first, ...others] = nodes.flatMap((node) => members.get(node) ?? []);
    if (!first || others.length === 0) return false;
    return countInZoneOf(first, others) === others.length && countInZoneOf(first, storing) < storing.length;
  };
  return {
    total: countWith(() => true),
    moving: placements.movingCount,
    underReplicated: countWith((replicas) => replicas > 0 && replicas < wanted),
    unavailable: countWith((replicas) => replicas === 0),
    inOneZone: countWith((_, nodes) => isInOneZone(nodes)),
  };
}
