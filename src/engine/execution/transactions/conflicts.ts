import type { Key } from '../../base/bson/key.js';
import { CommandError } from '../../base/errors.js';
import type { Namespace } from '../../base/namespace.js';
import { ITEMS_PER_STEP, type Sliced } from '../../base/structures/sliced.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { Operation } from '../../base/time/operation.js';
import type { ReadCore } from '../../cluster/core.js';
import type { WriteId } from '../../storage/journal/record.js';
import type { Space } from '../../storage/store/tables/scan.js';
import { RemoteReader } from '../reads/remote-reader.js';
import type { GuardedKey } from '../writes/intents.js';

// The first committer wins: a transaction fails if anything that it writes has changed since its snapshot.

export const writeConflict = (): CommandError =>
  new CommandError(
    'WriteConflict',
    'Write conflict: another operation is using a document or collection that this transaction writes, or has ' +
      'changed it since the snapshot. Please retry the transaction.',
  );

export const noSuchTransaction = ({ txnNumber }: WriteId, reason: string): CommandError =>
  new CommandError('NoSuchTransaction', `Transaction with { txnNumber: ${txnNumber} } ${reason}`);

export function checkCollections(core: ReadCore, namespaces: Iterable<Namespace>, snapshot: ClusterTime): void {
  const { catalog } = core.state;
  if (snapshot < core.replica.snapshotFloor) throw writeConflict();
  for (const namespace of namespaces) {
    if (catalog.get(namespace) !== catalog.at(namespace, snapshot)) throw writeConflict();
  }
}

/** Throws if any of the keys has been written after `since`. Otherwise gives a recent time up to which none has. */
export async function checkKeys(
  core: ReadCore,
  keys: readonly GuardedKey[],
  since: ClusterTime,
  operation: Operation,
): Promise<ClusterTime> {
  for (let checkedAt = since; ; checkedAt = await checkAtReplicas(core, keys, checkedAt, operation)) {
    const { time } = core.replica;
    if (await operation.run(checkRecentWrites(core, keys, checkedAt))) return time;
  }
}

/** Returns false if the nodes no longer remember the keys that were written that long ago. */
function* checkRecentWrites({ state }: ReadCore, keys: readonly GuardedKey[], since: ClusterTime): Sliced<boolean> {
  for (const [at, { hash }] of keys.entries()) {
    if (at > 0 && at % ITEMS_PER_STEP === 0) yield;
    if (since < state.recentWrites.horizon) return false;
    if (state.recentWrites.lastWrite(hash) > since) throw writeConflict();
  }
  return true;
}

async function checkAtReplicas(core: ReadCore, keys: readonly GuardedKey[], since: ClusterTime, operation: Operation) {
  const { time } = core.replica;
  for (let at = 0; at < keys.length; at += ITEMS_PER_STEP) {
    const groups = new Map<Space, { first: GuardedKey; keys: Key[] }>();
    for (const guarded of keys.slice(at, at + ITEMS_PER_STEP)) {
      const { space } = guarded.index ?? guarded.collection;
      if (!groups.get(space)?.keys.push(guarded.key)) groups.set(space, { first: guarded, keys: [guarded.key] });
    }
    for (const group of groups.values()) {
      await operation.pause();
      const { collection, index } = group.first;
      const replicas = new RemoteReader(core, collection.space, time);
      if (await operation.wait(replicas.wasWritten(index?.space, group.keys, since))) throw writeConflict();
    }
  }
  return time;
}
