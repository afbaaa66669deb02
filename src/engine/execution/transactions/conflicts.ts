import type { Key } from '../../base/bson/key.js';
import { CommandError } from '../../base/errors.js';
import type { Namespace } from '../../base/namespace.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { Core } from '../../cluster/core.js';
import type { Space } from '../../storage/store/versioned-table.js';
import { RemoteReader } from '../reads/remote-reader.js';
import type { Draft } from '../writes/draft.js';
import type { Slot } from '../writes/slot.js';

// The first committer wins: a transaction fails if anything that it writes has changed since its snapshot.

export const writeConflict = (): CommandError =>
  new CommandError(
    'WriteConflict',
    'Write conflict: another operation is using a document or collection that this transaction writes, or has ' +
      'changed it since the snapshot. Please retry the transaction.',
  );

/** Whether every node remembers the keys written since then. */
export const isRecent = ({ state }: Core, time: ClusterTime): boolean => time >= state.recentWrites.horizon;

/** @param since A recent time, up to which the slots are known to be unchanged. */
export function checkUnchanged(
  core: Core,
  { time }: Draft,
  slots: readonly Slot[],
  namespaces: readonly Namespace[],
  since: ClusterTime,
): void {
  const { catalog, recentWrites } = core.state;
  if (
    time < core.replica.snapshotFloor ||
    !isRecent(core, since) ||
    namespaces.some((namespace) => catalog.get(namespace) !== catalog.at(namespace, time)) ||
    slots.some(({ hash }) => recentWrites.lastWrite(hash) > since)
  ) {
    throw writeConflict();
  }
}

/** Has the replicas check what is no longer remembered, and gives the time up to which the slots are unchanged. */
export async function checkAtReplicas(core: Core, slots: readonly Slot[], since: ClusterTime): Promise<ClusterTime> {
  if (isRecent(core, since)) return since;
  const { time } = core.replica;
  const groups = new Map<Space, { first: Slot; keys: Key[] }>();
  for (const slot of slots) {
    const { space } = slot.index ?? slot.collection;
    if (!groups.get(space)?.keys.push(slot.key)) groups.set(space, { first: slot, keys: [slot.key] });
  }
  for (const { first, keys } of groups.values()) {
    const replicas = new RemoteReader(core, first.collection.space, time);
    if (await replicas.wasWritten(first.index?.space, keys, since)) throw writeConflict();
  }
  return time;
}
