import type { EtcdRole } from '../../backbone/backbone.js';
import type { Member } from '../../etcd/api.js';
import type { EtcdClient } from '../../etcd/client.js';
import { confirmedMembers } from '../../etcd/membership.js';
import type { Gossip, Report } from '../gossip.js';
import { memberOf } from '../local-member.js';
import type { Roster, RosterNode } from '../roster.js';
import type { Standing } from './plan.js';

/** Longer than a reboot, since a new member must be sent the whole of etcd's data. */
const ABSENCE_MS_MAX = 5 * 60_000;
/** etcd takes one learner at a time, so one whose node has gone quiet soon makes way. */
const QUIET_LEARNER_MS_MAX = 10_000;
/** Raft entries by which a learner may trail and still count as keeping up. */
const LEARNER_LAG_MAX = 100;

export interface CensusSource {
  readonly client: EtcdClient;
  readonly gossip: Gossip;
  readRoster(): Promise<Roster>;
  /** How long a voter may be down before a spare node takes its place. */
  readonly absenceMsMax?: number | undefined;
}

export interface Entry extends Standing {
  /** Absent for a member that was added just as its node was removed. */
  readonly node: RosterNode | undefined;
  readonly member: Member | undefined;
  /** It answers, but does not yet go by the keys that the roster lists. */
  readonly isBehindOnKeys: boolean;
}

export const roleOf = (member: Member | undefined): EtcdRole =>
  member ? (member.isLearner ? 'learner' : 'voter') : 'none';

/** Asks etcd, every member and every node how things stand. */
export class Census {
  /** Since when each member has not been ready, or each node that has no member. */
  #unreadySince = new Map<string, number>();

  constructor(private readonly source: CensusSource) {}

  /** Forgets those times, because nothing is amiss or another node is watching. */
  forget(): void {
    this.#unreadySince.clear();
  }

  async take(): Promise<Entry[]> {
    const { client: etcd, gossip } = this.source;
    // In this order: a listed member's node is then in the roster, and has had its data by the time that it reports.
    const members = await confirmedMembers(etcd);
    const { nodes, serial } = await this.source.readRoster();
    const committed = Number((await etcd.current.probe())?.raftIndex);
    const paired = nodes.map((node) => ({ node, member: memberOf(node, members) }));
    const strays = members.filter((member) => !paired.some((pair) => pair.member === member));
    const [before, since] = [this.#unreadySince, new Map<string, number>()];

    const entries = [...paired, ...strays.map((member) => ({ node: undefined, member }))].map(
      async ({ node, member }): Promise<Entry> => {
        const url = member?.clientUrls[0];
        const [status, report] = await Promise.all([
          url ? etcd.include(url).probe() : undefined,
          node && gossip.ask(node, true),
        ]);
        const role = roleOf(member);
        const isReady = {
          voter: status !== undefined && status.leader !== '0',
          learner: Number(status?.raftIndex) >= committed - LEARNER_LAG_MAX,
          none: report?.member === 'vacant',
        }[role];
        const key = member?.id ?? (node?.id as string);
        if (!isReady) since.set(key, before.get(key) ?? performance.now());
        const unreadyMs = isReady ? 0 : performance.now() - (since.get(key) as number);
        return {
          id: node?.id ?? key,
          node,
          member,
          role,
          zone: node?.zone,
          isBehindOnKeys: report !== undefined && report.enforcedSerial < serial,
          isReady,
          isAbsent: unreadyMs > ((role === 'voter' && this.source.absenceMsMax) || ABSENCE_MS_MAX),
          isLost: !isReady && member !== undefined && isLost(member, report, unreadyMs),
          isLeaving: !node || node.isLeaving === true,
          isLeader: status !== undefined && status.leader === member?.id,
          avoidsLeading: report?.avoidsLeading ?? false,
        };
      },
    );
    const taken = await Promise.all(entries);
    this.#unreadySince = since;
    return taken;
  }
}

/** A voter that is only stalled keeps its vote, since it holds writes that a majority may need. A learner holds none. */
function isLost({ name, isLearner }: Member, report: Report | undefined, unreadyMs: number): boolean {
  switch (report?.member) {
    case undefined:
      return isLearner && unreadyMs > QUIET_LEARNER_MS_MAX;
    case 'running':
      return false;
    case 'stalled':
      return isLearner;
    case 'vacant':
      // One that has never run is about to.
      return name !== '';
    case 'unfit':
    case 'damaged':
      return true;
  }
}
