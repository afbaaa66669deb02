import { mkdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Member } from '../etcd/api.js';
import type { EtcdClient } from '../etcd/client.js';
import { hasRoom } from '../etcd/member-fault.js';
import { confirmedMembers, handOver } from '../etcd/membership.js';
import type { Supervisor } from '../etcd/supervisor.js';
import type { RosterNode } from './roster.js';

const FOUNDING_DEADLINE_MS = 60_000;
/** After its new member has failed, a node lets others try. */
const REST_MS = 30_000;
/** How long a member that was restarted on purpose is waited for, before the next node takes its turn. */
const RETURN_MS_MAX = 10_000;
const POLL_MS = 50;

/**
 * What a node says of its member, to the node that decides who votes. A member that keeps dying is `damaged` if its
 * files are to blame, and otherwise `stalled`. A node that has none is `vacant` if it could start one, and otherwise
 * `unfit`.
 */
export type MemberCondition = 'running' | 'stalled' | 'damaged' | 'vacant' | 'unfit';

type MemberOwner = Pick<RosterNode, 'id' | 'etcd'>;

/** A member has no name until it first runs, and its address is that of its node's last start. */
export const memberOf = ({ id, etcd }: MemberOwner, members: readonly Member[]): Member | undefined =>
  members.find(({ name, peerUrls }) => (name ? name === id : peerUrls[0] === etcd?.peerUrl));

/** Makes this node run a member exactly while etcd lists one for it. */
export class LocalMember {
  #restsUntil = 0;
  /** Its member was started from nothing, and has yet to make itself known to the others. */
  #isUnproven = false;
  #hasToldOfLoss = false;

  constructor(
    private readonly node: MemberOwner,
    private readonly supervisor: Supervisor,
    private readonly client: EtcdClient,
    private readonly log: Logger,
  ) {}

  get condition(): MemberCondition {
    const { hasMember, fault, directory } = this.supervisor;
    if (hasMember) return fault ? (fault.isDamage ? 'damaged' : 'stalled') : 'running';
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    return !fault && performance.now() >= this.#restsUntil && hasRoom(directory) ? 'vacant' : 'unfit';
  }

  /** Why the member keeps dying, if it does. */
  get fault(): string | undefined {
    return this.supervisor.fault?.cause;
  }

  /** The certificates that the member trusts, if it is running. */
  get trusted(): string | undefined {
    return this.supervisor.trusted;
  }

  /** Starts a new etcd, and resolves when it answers. */
  async found(): Promise<void> {
    for (const giveUpAt = performance.now() + FOUNDING_DEADLINE_MS; !(await this.client.home?.probe()); ) {
      if (this.fault) throw new Error(`This node's etcd member did not start: ${this.fault}`);
      if (performance.now() > giveUpAt) throw new Error("This node's etcd member did not answer in a minute.");
      if (!this.supervisor.hasMember) await this.supervisor.begin('founds');
      await sleep(POLL_MS);
    }
  }

  /** A member answers only once it has reached a majority, so this waits for nothing. */
  resume(): void {
    if (this.supervisor.hasMember) this.supervisor.resume();
  }

  /** Gives up the lead, starts the member again, and resolves when it is back among the others. */
  async restart(): Promise<void> {
    const { client } = this;
    const own = client.home;
    const hadLeader = ((await own?.probe())?.leader ?? '0') !== '0';
    if (own && hadLeader) await handOver(own, client.connections, this.log);
    await this.supervisor.restart();
    for (const giveUpAt = performance.now() + RETURN_MS_MAX; hadLeader && performance.now() < giveUpAt; ) {
      await sleep(POLL_MS);
      if (client.closed || ((await own?.probe())?.leader ?? '0') !== '0') return;
    }
  }

  close(): Promise<void> {
    return this.supervisor.close();
  }

  /** For a node that is known to vote. It needs no majority, so the log has the cause when there is none. */
  noticeLoss(): void {
    const isLost = !this.supervisor.hasMember;
    if (isLost && !this.#hasToldOfLoss) {
      this.log.error(
        { directory: this.supervisor.directory },
        "this node's etcd member has lost its data; it will be replaced if the other voters make a majority",
      );
    }
    this.#hasToldOfLoss = isLost;
  }

  /** @param listed The members, perhaps out of date. Nothing is started or deleted on their word alone. */
  async follow(listed: readonly Member[]): Promise<void> {
    if (!this.#isAtOdds(memberOf(this.node, listed))) return;
    const members = await confirmedMembers(this.client);
    const own = memberOf(this.node, members);
    if (!this.#isAtOdds(own)) return;
    if (own) {
      const others = members.filter((member) => member !== own).map(({ id, peerUrls }) => `${id}=${peerUrls[0]}`);
      this.log.info('starting an etcd member, to become a voter');
      await this.supervisor.begin({ joins: others });
    } else {
      if (this.#isUnproven) this.#restsUntil = performance.now() + REST_MS;
      await this.supervisor.discard();
      this.log.info('this node no longer has an etcd member, and uses those of the others');
    }
    this.#isUnproven = own !== undefined;
  }

  #isAtOdds(own: Member | undefined): boolean {
    const { hasMember, fault } = this.supervisor;
    if (own?.name) this.#isUnproven = false;
    // Only a learner that has never run may start from nothing.
    return own ? !hasMember && own.isLearner && !own.name : hasMember || fault !== undefined;
  }
}
