import type { Operation } from './api.js';

/** Everything that Tesela keeps in etcd. */
export const KEYS = {
  /** Names the journal, so that a node never mistakes a wiped or foreign etcd for its own. */
  identity: 'tesela/identity',
  /** Every record overwrites this key. Its version counts them, and its past values are the journal. */
  head: 'tesela/head',
  /** The nodes and the open invitations. */
  roster: 'tesela/roster',
  /** Never written. */
  unused: 'tesela/unused',
} as const;

/** A write in either branch, even one that changes nothing, sends a transaction through the Raft log. */
export const THROUGH_THE_LOG: Operation[] = [{ delete: { key: KEYS.unused } }];
