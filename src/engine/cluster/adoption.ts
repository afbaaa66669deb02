import { ClusterState } from '../state/cluster-state.js';
import { Store } from '../store/store.js';
import type { NodeId } from './peers.js';

/** Makes a copy of any node's state that of a new cluster of one node, with an empty journal. */
export function adoptState(directory: string, clusterId: string, node: NodeId): void {
  const store = new Store(directory);
  try {
    const state = new ClusterState(store, undefined);
    const { head, lineage, members, parts, ranges, segments } = state;
    lineage.fork(head.time);
    Object.assign(head, { clusterId, applied: { ...head.applied, revision: 0 } });
    for (const former of members.forgetAll()) parts.discard(former);
    for (const { placements } of [ranges, segments]) {
      for (const [item] of [...placements.entries()]) placements.assign(item, [node], head.time);
    }
    state.save();
    store.commit();
  } finally {
    store.close();
  }
}
