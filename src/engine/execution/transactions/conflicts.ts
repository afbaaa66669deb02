import type { Key } from '../../base/bson/key.js';
import { CommandError } from '../../base/errors.js';
import type { Namespace } from '../../base/namespace.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { Core } from '../../cluster/core.js';
import type { Space } from '../../storage/store/versioned-table.js';
import { RemoteReader } from '../reads/remote-reader.js';
import type { GuardedKey } from '../writes/intents.js';

// The first committer wins: a transaction fails if anything that it writes has changed since its snapshot.

export const writeConflict = (): CommandError =>
  new CommandError(
    'WriteConflict',
    'Write conflict: another operation is using a document or collection that this transaction writes, or has ' +
      'changed it since the snapshot. Please retry the transaction.',
  );

/** Whether every node remembers the keys written since then. */
export const isRecent = ({ state }: Core, time: ClusterTime): boolean => time >= state.recentWrites.horizon;

/** @param since A recent time, up to which the keys are known to be unchanged. */
export function checkUnchanged(
  core: Core,
  time: ClusterTime,
  keys: readonly GuardedKey[],
  namespaces: readonly Namespace[],
  since: ClusterTime,
): void {
  const { catalog, recentWrites } = core.state;
  if (
    time < core.replica.snapshotFloor ||
    !isRecent(core, since) ||
    namespaces.some((namespace) => catalog.get(namespace) !== catalog.at(namespace, time)) ||
    keys.some(({ hash }) => recentWrites.lastWrite(hash) > since)
  ) {
    throw writeConflict();
  }
}

/** Has the replicas check what is no longer remembered, and gives the time up to which the keys are unchanged. */
export async function checkAtReplicas(
  core: Core,
  keys: readonly GuardedKey[],
  since: ClusterTime,
): Promise<ClusterTime> {
  if (isRecent(core, since)) return since;
  const { time } = core.replica;
  const groups = new Map<Space, { first: GuardedKey; keys: Key[] }>();
  for (const guarded of keys) {
    const { space } = guarded.index ?? guarded.collection;
    if (!groups.get(space)?.keys.push(guarded.key)) groups.set(space, { first: guarded, keys: [guarded.key] });
  }
  for (const { first, keys } of groups.values()) {
    const replicas = new RemoteReader(core, first.collection.space, time);
    if (await replicas.wasWritten(first.index?.space, keys, since)) throw writeConflict();
  }
  return time;
}
