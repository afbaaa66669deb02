import { CommandError } from '../../base/errors.js';
import { databaseOf } from '../../base/namespace.js';
import { ITEMS_PER_STEP, type Sliced } from '../../base/structures/sliced.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import {
  type Commit,
  type CommitItem,
  isApplied,
  type JournalRecord,
  type KeyHash,
  type Verdict,
} from '../journal/record.js';
import type { ClusterState } from '../state/cluster-state.js';
import { rehearse } from './rehearsal.js';

// Safety rests on these guards, and on no clock, lock or leader. Every node runs them on the same records, so
// they read nothing but their arguments.

/** Stops a resent append from applying twice, and a node's earlier life from writing after its later one. */
export function isNewRecord({ members }: ClusterState, record: JournalRecord): boolean {
  const member = members.get(record.writer);
  if (member?.standing === 'removed') return false;
  if (member?.incarnation === record.incarnation) {
    return record.sequence > member.sequence && !member.heardEarly?.includes(record.sequence);
  }
  return record.sequence === 1 && record.replaces === member?.incarnation;
}

/** Why a commit is void, if it is. `earlier` holds the verdicts of the items before it in its record. */
export function* judge(
  state: ClusterState,
  item: CommitItem,
  commit: Commit,
  earlier: readonly Verdict[],
): Sliced<string | undefined> {
  if (!isFirstAttempt(state, commit)) return 'its id was applied before';
  if (!sawPresentCatalog(state, commit)) return 'a collection changed';
  if (!dependenciesApplied(item, earlier)) return 'a commit that it built on is void';
  const isUnwritten = testOfKeys(state, item, earlier);
  for (const [at, key] of commit.keys.entries()) {
    if (!isUnwritten(key)) return 'a key was written since it was checked';
    if ((at + 1) % ITEMS_PER_STEP === 0) yield;
  }
  return failureOfRehearsal(state, commit);
}

/** Stops a commit that apply could not carry out. Version 1 left such commits in its journals, and halted on them. */
function failureOfRehearsal({ catalog }: ClusterState, { effects }: Commit): string | undefined {
  try {
    rehearse(catalog, effects);
    return undefined;
  } catch (error) {
    if (error instanceof CommandError) return error.message;
    throw error;
  }
}

/** Stops a retry by a driver or a gateway from applying twice. */
const isFirstAttempt = ({ sessions }: ClusterState, { step }: Commit): boolean => !step || sessions.isNext(step);

/** Stops a write from racing a drop, a rename, a new index or a switch of images. */
function sawPresentCatalog({ catalog }: ClusterState, { versions, effects: [first] }: Commit): boolean {
  if (first?.kind === 'dropDatabase') return !catalog.hasDatabase(databaseOf(first.namespace));
  return versions.every(([namespace, version]) => (catalog.get(namespace)?.version ?? 0) === version);
}

/** Stops a hot document from carrying the effect of a commit that is void, and will be run again. */
const dependenciesApplied = ({ builtOn }: CommitItem, earlier: readonly Verdict[]): boolean =>
  builtOn?.every((dependency) => 'appliedAt' in dependency || isApplied(earlier[dependency.item])) ?? true;

/** Stops every lost update: deposed leaders, locks lost in a restart, paused gateways. */
function testOfKeys(
  { recentWrites }: ClusterState,
  { checkedAt, builtOn }: CommitItem,
  earlier: readonly Verdict[],
): (key: KeyHash) => boolean {
  if (checkedAt < recentWrites.horizon) return () => false;
  const seenAt = builtOn && new Map<KeyHash, ClusterTime>();
  for (const dependency of builtOn ?? []) {
    const time = 'appliedAt' in dependency ? dependency.appliedAt : earlier[dependency.item];
    if (isApplied(time)) for (const key of dependency.keys) seenAt?.set(key, time);
  }
  return (key) => recentWrites.lastWrite(key) <= (seenAt?.get(key) ?? checkedAt);
}
