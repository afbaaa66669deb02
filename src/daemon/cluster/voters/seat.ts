import { mkdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Member } from '../../etcd/api.js';
import type { EtcdClient } from '../../etcd/client.js';
import { hasRoom } from '../../etcd/member-fault.js';
import { confirmedMembers } from '../../etcd/membership.js';
import type { Supervisor } from '../../etcd/supervisor.js';
import type { RosterNode } from '../roster.js';

const FOUNDING_DEADLINE_MS = 60_000;
/** After its new member has failed, a node lets others try. */
const REST_MS = 30_000;

/** What a node says of its member, to the node that decides who votes. */
export interface SeatReport {
  /**
   * A member that keeps dying is `damaged` if its files are to blame, and otherwise `stalled`. A node that has none is
   * `vacant` if it could start one, and otherwise `unfit`.
   */
  readonly condition: 'running' | 'stalled' | 'damaged' | 'vacant' | 'unfit';
  readonly avoidsLeading: boolean;
}

/** A member has no name until it first runs, and its address is that of its node's last start. */
export const memberOf = ({ id, etcd }: RosterNode, members: readonly Member[]): Member | undefined =>
  members.find(({ name, peerUrls }) => (name ? name === id : peerUrls[0] === etcd?.peerUrl));

/** Makes this node run a member exactly while etcd lists one for it. */
export class Seat {
  #restsUntil = 0;
  /** Its member was started from nothing, and has yet to make itself known to the others. */
  #isUnproven = false;
  #hasToldOfLoss = false;

  constructor(
    private readonly node: RosterNode,
    private readonly avoidsLeading: boolean,
    private readonly supervisor: Supervisor,
    private readonly client: EtcdClient,
    private readonly log: Logger,
  ) {}

  get report(): SeatReport {
    return { condition: this.#condition, avoidsLeading: this.avoidsLeading };
  }

  /** Starts a new etcd, and resolves when it answers. */
  async found(): Promise<void> {
    for (const giveUpAt = performance.now() + FOUNDING_DEADLINE_MS; !(await this.client.home?.probe()); ) {
      this.checkStarts();
      if (performance.now() > giveUpAt) throw new Error("This node's etcd member did not answer in a minute.");
      if (!this.supervisor.hasMember) await this.supervisor.begin('founds');
      await sleep(50);
    }
  }

  /** A member answers only once it has reached a majority, so this waits for nothing. */
  resume(): void {
    if (this.supervisor.hasMember) this.supervisor.resume();
  }

  checkStarts(): void {
    const { fault } = this.supervisor;
    if (fault) throw new Error(`This node's etcd member did not start: ${fault.cause}`);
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
      this.log.info('starting an etcd member, to take a seat among the voters');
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

  get #condition(): SeatReport['condition'] {
    const { hasMember, fault, directory } = this.supervisor;
    if (hasMember) return fault ? (fault.isDamage ? 'damaged' : 'stalled') : 'running';
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    return !fault && performance.now() >= this.#restsUntil && hasRoom(directory) ? 'vacant' : 'unfit';
  }
}
