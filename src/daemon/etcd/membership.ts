import { setTimeout as sleep } from 'node:timers/promises';
import { CommandError } from '../../engine/errors.js';
import type { Member, MemberStatus } from './api.js';
import { type EtcdClient, etcdSaid } from './client.js';
import { KEYS } from './keys.js';

const CHANGE_DEADLINE_MS = 30_000;
const RETRY_DELAY_MS = 100;
const MOVE_LEADER_DEADLINE_MS = 2000;

const votersOf = (members: Member[]) => members.filter(({ isLearner }) => !isLearner);
const memberAt = (members: Member[], peerUrl: string) => members.find(({ peerUrls }) => peerUrls.includes(peerUrl));
const describe = ({ name, peerUrls }: Member) => name || `the node that began to join from ${peerUrls[0]}`;

/**
 * Changes who the members of the cluster's own etcd are. Members are known by their peer URL, and every change can be
 * run again after an interruption.
 *
 * Two voters are worse than one, since losing either stops writes. So the second member stays a learner until a third
 * arrives, or until the first leaves.
 */
export class Membership {
  readonly #client: EtcdClient;

  constructor(client: EtcdClient) {
    this.#client = client;
  }

  /** Adds a learner, and returns `name=url` of every other member, which it needs for its first start. */
  async enlist(peerUrl: string): Promise<string[]> {
    return this.#persist(async (members) => {
      const own = memberAt(members, peerUrl);
      if (own) return members.filter((member) => member !== own).map(({ id, peerUrls }) => `${id}=${peerUrls[0]}`);
      // etcd takes one learner at a time.
      const learner = members.find(({ isLearner }) => isLearner);
      if (learner) await this.#promote(learner);
      await this.#client.request('MemberAdd', { peerUrls: [peerUrl], isLearner: true });
      return undefined;
    });
  }

  /** Makes the member a voter, unless it is the second. */
  async settle(peerUrl: string): Promise<void> {
    await this.#persist(async (members) => {
      const own = memberAt(members, peerUrl);
      if (own?.isLearner && members.length > 2) await this.#promote(own);
      return true;
    });
  }

  /** Gives the only member a new address. */
  async relocate(peerUrl: string): Promise<void> {
    await this.#persist(async ([only, ...others]) => {
      if (!only || others.length > 0) throw new Error('a node can change its address only while it is alone');
      return this.#client.request('MemberUpdate', { id: only.id, peerUrls: [peerUrl] });
    });
  }

  /** Throws unless a majority of the voters that would remain are answering. */
  async checkRemoval(peerUrl: string): Promise<void> {
    const members = await this.#list();
    const leaving = memberAt(members, peerUrl);
    if (!leaving || leaving.isLearner) return;
    const others = members.filter((member) => member !== leaving);
    const remaining = votersOf(others).length > 0 ? votersOf(others) : others;
    const statuses = await Promise.all(remaining.map((member) => this.#probe(member)));
    const silent = remaining.filter((_, index) => !statuses[index]);
    if (2 * silent.length < remaining.length) return;
    throw new CommandError(
      'IllegalOperation',
      `removing ${describe(leaving)} would leave no majority, because ${silent.map(describe).join(' and ')} cannot be ` +
        'reached; start or remove what is down first',
    );
  }

  async remove(peerUrl: string): Promise<void> {
    await this.#persist(async (members) => {
      const leaving = memberAt(members, peerUrl);
      if (!leaving) return true;
      const learner = members.find(({ isLearner }) => isLearner);
      if (learner && learner !== leaving && members.length === 2) {
        await this.#promote(learner);
        return undefined;
      }
      await this.#moveLeadershipFrom(leaving, members);
      return this.#client.request('MemberRemove', { id: leaving.id });
    });
  }

  /** Spares the others an election when the node's own member is about to stop. */
  async stepDown(): Promise<void> {
    const { home, connections } = this.#client;
    const status = await home?.probe();
    if (!home || !status || status.leader !== status.header.memberId) return;
    const successors = connections.filter((connection) => connection !== home).map((connection) => connection.probe());
    await this.#handOver(home.url, successors);
  }

  async #moveLeadershipFrom(leaving: Member, members: Member[]): Promise<void> {
    if ((await this.#probe(leaving))?.leader !== leaving.id) return;
    const successors = members.filter((member) => member !== leaving).map((member) => this.#probe(member));
    await this.#handOver(leaving.clientUrls[0], successors);
  }

  /** To the first voter that answers. If that fails, an election does the same a little later. */
  async #handOver(leaderUrl: string | undefined, successors: Promise<MemberStatus | undefined>[]): Promise<void> {
    const voterIds = successors.map(async (probe) => {
      const status = await probe;
      return status && !status.isLearner ? status.header.memberId : Promise.reject();
    });
    await Promise.any(voterIds)
      .then((id) => this.#client.connectionTo(leaderUrl)?.call('MoveLeader', { id }, MOVE_LEADER_DEADLINE_MS))
      .catch(() => {});
  }

  /** A voter that is down or far behind would count against the majority, so the learner must first keep up. */
  async #promote(learner: Member): Promise<void> {
    const committed = Number((await this.#client.current.probe())?.raftIndex);
    const reached = Number((await this.#probe(learner))?.raftIndex);
    if (!(reached >= committed)) throw new Error(`${describe(learner)} is down or behind; start it, or remove it`);
    await this.#client.request('MemberPromote', { id: learner.id }).catch((error) => {
      if (!etcdSaid(error, 'can only promote a learner member') || etcdSaid(error, 'in sync')) throw error;
    });
    await this.#probe(learner);
  }

  async #probe({ clientUrls: [url] }: Member): Promise<MemberStatus | undefined> {
    return url === undefined ? undefined : this.#client.include(url).probe();
  }

  async #list(): Promise<Member[]> {
    // etcd 3.4 lists members from local state, so a linearizable read first brings that up to date.
    await this.#client.request('Range', { key: KEYS.identity, countOnly: true });
    return (await this.#client.request('MemberList', {})).members;
  }

  /** Runs the step on the current members until it returns something, and throws its last error at the deadline. */
  async #persist<Result>(step: (members: Member[]) => Promise<Result | undefined>): Promise<Result> {
    const giveUpAt = performance.now() + CHANGE_DEADLINE_MS;
    for (;;) {
      try {
        const result = await step(await this.#list());
        if (result !== undefined) return result;
      } catch (error) {
        if (performance.now() > giveUpAt || this.#client.closed) throw error;
        await sleep(RETRY_DELAY_MS);
      }
    }
  }
}
