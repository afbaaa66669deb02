import type { Sliced } from '../../base/structures/sliced.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { Archive } from '../history/archive.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { Store } from '../store/store.js';
import type { DocumentApplier } from './documents.js';

const PURGE_SPACES_MAX = 256;

interface Parts {
  readonly store: Store;
  readonly state: ClusterState;
  readonly archive: Archive;
  readonly documents: DocumentApplier;
}

/** Deletes a bounded part of what has expired, been dropped or moved away. Returns whether there may be more. */
export function* deleteSomeGarbage(parts: Parts, snapshotFloor: ClusterTime): Sliced<boolean> {
  const { store, state, archive, documents } = parts;
  store.holdings.settle(snapshotFloor);
  state.catalog.forgetThrough(snapshotFloor);
  let hasDeleted =
    (yield* purgeSome(parts, snapshotFloor)) ||
    (yield* documents.deleteSomeReleased()) ||
    store.compactor.compactSome();
  for (const deleteSome of [
    () => archive.forgetSome(Math.min(state.head.historyFloor, state.segments.floorOfBases(state.head.imageFloor))),
    () => store.documents.forgetSome(snapshotFloor),
    () => store.entries.forgetSome(snapshotFloor),
  ]) {
    yield;
    hasDeleted = deleteSome() || hasDeleted;
  }
  return (yield* state.sessions.deleteSomeExpired()) || hasDeleted;
}

/** Deletes some rows of dropped collections and indexes. Returns whether it found any such. */
function* purgeSome({ store, state }: Parts, floor: ClusterTime): Sliced<boolean> {
  const { abandoned, multikey } = state.catalog;
  let count = 0;
  for (const [space, since] of abandoned.entries()) {
    if (since > floor) continue;
    if (++count > PURGE_SPACES_MAX || store.documents.purgeSome(space) || store.entries.purgeSome(space)) break;
    abandoned.delete(space);
    multikey.delete(space);
    store.holdings.forget(space);
    yield;
  }
  return count > 0;
}
