import { formatValue } from '../base/bson/format.js';
import type { Key } from '../base/bson/key.js';
import type { NodeId } from '../base/peers.js';
import { countWhile } from '../base/structures/sorted.js';
import { describeTime } from '../base/time/cluster-time.js';
import type { Segment } from '../storage/state/segments.js';
import type { Space } from '../storage/store/tables/versioned-table.js';
import type { LocalCore } from './core.js';
import type { Subject } from './replica-read.js';

/** Each reader starts from another replica, so that more nodes serve more reads. */
function spread(replicas: readonly NodeId[], reader: NodeId, item: number): NodeId[] {
  const first = (item + reader.charCodeAt(reader.length - 1)) % replicas.length;
  return [...replicas.slice(first), ...replicas.slice(0, first)];
}

/** The range that holds the key or, for a scan that goes backwards from it, the one just before it. */
export const rangeAt =
  ({ state, nodeId }: LocalCore, space: Space, key: Key, isBefore = false) =>
  (): Subject => {
    const ranges = state.ranges.of(space);
    const range = ranges[countWhile(ranges, ({ to }) => (isBefore ? to < key : to <= key))];
    if (!range) return { description: 'a collection that has been dropped', replicas: [] };
    const { namespace } = state.catalog.inSpace(space) ?? {};
    return {
      description: `range ${range.id} of ${namespace}, which begins at ${formatValue(range.bound)}`,
      replicas: spread(state.ranges.placementOf(range).replicas, nodeId, range.id),
    };
  };

export const segmentOf =
  ({ state, nodeId }: LocalCore, { id, through }: Segment) =>
  (): Subject => ({
    description: `the history from ${describeTime(id)} to ${describeTime(through)}`,
    replicas: spread(state.segments.placements.get(id)?.replicas ?? [], nodeId, id),
  });
