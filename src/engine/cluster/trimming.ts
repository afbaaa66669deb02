import type { NodeId } from '../base/peers.js';
import type { SizedMark } from '../storage/journal/record.js';
import type { ClusterState } from '../storage/state/cluster-state.js';
import { ITEM_KINDS } from '../storage/state/placements.js';
import { placementsOf } from '../storage/state/siting.js';

const MiB = 1024 * 1024;
/** How much of the journal is held for a node that lags. Beyond that it is left to copy its data again. */
const HELD_FOR_DOWN_BYTES_MAX = 64 * MiB;
const HELD_FOR_SLOW_BYTES_MAX = 512 * MiB;

const NOTHING: SizedMark = { position: 0, revision: 0, bytes: 0 };

const latestFirst = (a: SizedMark, b: SizedMark) => b.position - a.position;
const earliest = (marks: SizedMark[]) => marks.sort(latestFirst).at(-1) ?? NOTHING;

/** What has been saved by a majority of the nodes, and by a majority of the replicas of every range and segment. */
export function safeMark(state: ClusterState): SizedMark {
  const { members } = state;
  const savedByMost = (nodes: readonly NodeId[]) =>
    nodes.map((node) => members.get(node)?.saved ?? NOTHING).sort(latestFirst)[nodes.length >> 1] ?? [];
  const replicaSets = ITEM_KINDS.flatMap((kind) => placementsOf(state, kind).groups()).map(({ nodes }) => nodes);
  return earliest([members.ids(), ...replicaSets].flatMap(savedByMost));
}

/** How far the journal may be trimmed. */
export function trimmableMark(state: ClusterState): SizedMark {
  const { members, head } = state;
  const awaited = members.list().filter((member) => {
    const heldBytes = members.isDown(member) ? HELD_FOR_DOWN_BYTES_MAX : HELD_FOR_SLOW_BYTES_MAX;
    return head.applied.bytes - member.saved.bytes <= heldBytes;
  });
  return earliest([safeMark(state), ...awaited.map(({ saved }) => saved)]);
}
