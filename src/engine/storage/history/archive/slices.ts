import type { Namespace } from '../../../base/namespace.js';
import type { ClusterTime } from '../../../base/time/cluster-time.js';
import { imageLengthOf, lengthOf, type StoredEvent } from '../events/event.js';
import { comparePositions, endOf } from '../token.js';
import { joinEvents, joinImages } from './block.js';
import type { PlainBlock } from './block-writer.js';
import { buildKeyFilter } from './key-filter.js';

/** The events of a checkpoint are cut into slices of this size, and each slice into a block for each namespace. */
export const SLICE_BYTES = 512 * 1024;

/** @param through The time of the last event. */
export function* plainBlocksOf(events: readonly StoredEvent[], through: ClusterTime): Generator<PlainBlock> {
  for (const { end, byNamespace } of slicesOf(events, through)) {
    for (const [namespace, members] of byNamespace) {
      yield {
        namespace,
        through: end.time,
        throughIndex: end.index,
        operations: members.reduce((all, { operation }) => all | operation, 0),
        keyFilter: buildKeyFilter(members),
        events: joinEvents(members),
        images: joinImages(members),
      };
    }
  }
}

/** Cuts even within a commit, so that no reader has to load the whole of a large transaction. */
function* slicesOf(events: readonly StoredEvent[], through: ClusterTime) {
  const newSlice = () => ({ end: endOf(through), byNamespace: new Map<Namespace, StoredEvent[]>(), bytes: 0 });
  let slice = newSlice();
  let previous: StoredEvent | undefined;
  for (const event of events) {
    // A rename is filed twice at one position, and a slice must not end between the two.
    if (previous && slice.bytes >= SLICE_BYTES && comparePositions(previous, event) < 0) {
      slice.end = previous;
      yield slice;
      slice = newSlice();
    }
    if (!slice.byNamespace.get(event.namespace)?.push(event)) slice.byNamespace.set(event.namespace, [event]);
    slice.bytes += lengthOf(event) + imageLengthOf(event);
    previous = event;
  }
  yield slice;
}
