import type { SizedMark } from '../journal/record.js';
import type { ClusterState } from '../state/cluster-state.js';

const MiB = 1024 * 1024;
/** How much of the journal is held for a node that lags. Beyond that it is left to catch up by snapshot. */
const HELD_FOR_DOWN_BYTES_MAX = 64 * MiB;
const HELD_FOR_SLOW_BYTES_MAX = 512 * MiB;

/** How far the journal may be trimmed: never past what a majority of the nodes have saved. */
export function trimmableMark({ members, head }: ClusterState): SizedMark {
  const ahead = members.list().sort((a, b) => b.saved.position - a.saved.position);
  const awaited = ahead.filter((member, rank) => {
    const heldBytes = members.isDown(member) ? HELD_FOR_DOWN_BYTES_MAX : HELD_FOR_SLOW_BYTES_MAX;
    return rank <= ahead.length >> 1 || head.applied.bytes - member.saved.bytes <= heldBytes;
  });
  return awaited.at(-1)?.saved ?? { position: 0, revision: 0, bytes: 0 };
}
