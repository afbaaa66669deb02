import type { NodeId } from '../../base/peers.js';
import type { ClusterState } from '../../storage/state/cluster-state.js';
import type { ItemKind } from '../../storage/state/placements.js';
import { placementsOf } from '../../storage/state/siting.js';

export interface Replication {
  readonly total: number;
  readonly moving: number;
  /** With fewer running replicas than the setting and the number of nodes allow, but at least one. */
  readonly underReplicated: number;
  readonly unavailable: number;
}

export function replicationOf(state: ClusterState, kind: ItemKind): Replication {
  const { members, head } = state;
  const placements = placementsOf(state, kind);
  const wanted = Math.min(head.settings.replicas, members.list().filter((node) => members.takesData(node)).length);
  const running = new Set<NodeId>(members.list().flatMap((member) => (members.isDown(member) ? [] : member.id)));
  const countWith = (test: (replicas: number) => boolean) =>
    placements
      .groups()
      .filter(({ nodes }) => test(nodes.filter((node) => running.has(node)).length))
      .reduce((total, { count }) => total + count, 0);
  return {
    total: countWith(() => true),
    moving: placements.movingCount,
    underReplicated: countWith((replicas) => replicas > 0 && replicas < wanted),
    unavailable: countWith((replicas) => replicas === 0),
  };
}
