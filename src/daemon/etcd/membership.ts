import type { Logger } from 'pino';
import type { Member } from './api.js';
import type { EtcdClient } from './client.js';
import type { Connection } from './connection.js';
import { THROUGH_THE_LOG } from './keys.js';

const LIST_DEADLINE_MS = 2000;
const MOVE_LEADER_DEADLINE_MS = 2000;

/**
 * The members, with every change made before this call. Before version 3.5 a member lists them from its own state, so
 * that member is first made to apply an entry of the log.
 */
export async function confirmedMembers({ current }: EtcdClient): Promise<Member[]> {
  await current.call('Txn', { compare: [], success: [], failure: THROUGH_THE_LOG }, LIST_DEADLINE_MS);
  return (await current.call('MemberList', {}, LIST_DEADLINE_MS)).members;
}

/**
 * If the member leads, passes the lead to the first of the others that answers and votes. That spares them an election
 * when it goes, and if it fails, the election does the same a little later.
 */
export async function handOver(member: Connection, heirs: readonly Connection[], log: Logger): Promise<void> {
  if (!(await member.probe()) || !member.isLeader) return;
  const voterIds = heirs.map(async (heir) => {
    const status = heir === member ? undefined : await heir.probe();
    return status && !status.isLearner ? status.header.memberId : Promise.reject();
  });
  // There is no heir in a cluster with one voter, which is no failure.
  const id = await Promise.any(voterIds).catch(() => undefined);
  if (id === undefined) return;
  await member.call('MoveLeader', { id }, MOVE_LEADER_DEADLINE_MS).catch((error: Error) => {
    log.warn({ reason: error.message }, "could not hand over etcd's lead; its members will elect a leader");
  });
}
