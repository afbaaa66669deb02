import type { Sliced } from '../../base/structures/sliced.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { Checkpointer } from '../checkpoint/checkpointer.js';
import type { Archive } from '../history/archive/archive.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { Store } from '../store/store.js';
import type { Space } from '../store/tables/scan.js';
import type { DocumentApplier } from './documents.js';

const PURGE_SPACES_MAX = 1024;

interface Parts {
  readonly store: Store;
  readonly state: ClusterState;
  readonly archive: Archive;
  readonly documents: DocumentApplier;
  readonly checkpointer: Checkpointer;
}

interface Survey {
  readonly spaces: readonly Space[];
  readonly hasForgotten: boolean;
}

/**
 * Lets go of a bounded part of what has expired, been dropped or moved away. What is in SQLite is left for the next
 * checkpoint to delete. Returns whether there may be more to do before that.
 */
export function* deleteSomeGarbage(parts: Parts, snapshotFloor: ClusterTime): Sliced<boolean> {
  const { store, state, archive, documents, checkpointer } = parts;
  store.holdings.settle(snapshotFloor);
  state.catalog.forgetThrough(snapshotFloor);
  store.documents.forgetBefore(snapshotFloor);
  store.entries.forgetBefore(snapshotFloor);
  const { spaces, hasForgotten } = yield* surveyAbandoned(parts, snapshotFloor);
  const { historyFloor, imageFloor } = state.head;
  const blockFloor = Math.min(historyFloor, state.segments.floorOfBases(imageFloor));
  const hasExpiredBlocks = archive.expire(blockFloor);
  checkpointer.noteGarbage({ snapshotFloor, spaces, blockFloor });
  // Deleting what has moved away makes unsaved writes, and it can wait until there is room for them.
  const hasDeleted = !checkpointer.isDue && (yield* documents.deleteSomeReleased());
  const hasMore = (yield* state.sessions.deleteSomeExpired()) || hasDeleted || hasForgotten;
  if (hasMore || hasExpiredBlocks || archive.files.hasDiscarded) checkpointer.noteWork();
  return hasMore;
}

/** Forgets the dropped collections and indexes that have no rows left, and returns some that do. */
function* surveyAbandoned({ store, state }: Parts, floor: ClusterTime): Sliced<Survey> {
  const { abandoned, multikey } = state.catalog;
  const tables = [store.documents, store.entries];
  const spaces: Space[] = [];
  let count = 0;
  for (const [space, since] of abandoned.entries()) {
    if (since > floor) continue;
    if (tables.every((table) => table.isEmpty(space))) {
      for (const table of tables) table.forgetSpace(space);
      abandoned.delete(space);
      multikey.delete(space);
      store.holdings.forget(space);
    } else spaces.push(space);
    if (++count === PURGE_SPACES_MAX) break;
    yield;
  }
  return { spaces, hasForgotten: count > spaces.length };
}
