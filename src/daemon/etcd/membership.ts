import { setTimeout as sleep } from 'node:timers/promises';
import type { Member } from './api.js';
import type { EtcdClient } from './client.js';
import type { Connection } from './connection.js';
import { THROUGH_THE_LOG } from './keys.js';

const LIST_DEADLINE_MS = 2000;
const MOVE_LEADER_DEADLINE_MS = 2000;
const RELOCATION_DEADLINE_MS = 30_000;
const RETRY_DELAY_MS = 100;

/**
 * The members, with every change made before this call. Before version 3.5 a member lists them from its own state, so
 * that member is first made to apply an entry of the log.
 */
export async function confirmedMembers({ current }: EtcdClient): Promise<Member[]> {
  await current.call('Txn', { compare: [], success: [], failure: THROUGH_THE_LOG }, LIST_DEADLINE_MS);
  return (await current.call('MemberList', {}, LIST_DEADLINE_MS)).members;
}

/** Gives the only member a new address. */
export async function relocateMember(client: EtcdClient, peerUrl: string): Promise<void> {
  for (const giveUpAt = performance.now() + RELOCATION_DEADLINE_MS; ; await sleep(RETRY_DELAY_MS)) {
    try {
      const [only, ...others] = await confirmedMembers(client);
      if (!only || others.length > 0) throw new Error('a node can change its address only while it is alone');
      await client.request('MemberUpdate', { id: only.id, peerUrls: [peerUrl] });
      return;
    } catch (error) {
      if (performance.now() > giveUpAt) throw error;
    }
  }
}

/**
 * If the member leads, passes the lead to the first of the others that answers and votes. That spares them an election
 * when it goes, and if it fails, the election does the same a little later.
 */
export async function handOver(member: Connection, heirs: readonly Connection[]): Promise<void> {
  if (!(await member.probe()) || !member.isLeader) return;
  const voterIds = heirs.map(async (heir) => {
    const status = heir === member ? undefined : await heir.probe();
    return status && !status.isLearner ? status.header.memberId : Promise.reject();
  });
  await Promise.any(voterIds)
    .then((id) => member.call('MoveLeader', { id }, MOVE_LEADER_DEADLINE_MS))
    .catch(() => {});
}
