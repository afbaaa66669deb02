import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { CommandError } from '../../../engine/base/errors.js';
import type { NodeId } from '../../../engine/base/peers.js';
import type { Roles } from '../../backbone/backbone.js';
import type { Member } from '../../etcd/api.js';
import { handOver } from '../../etcd/membership.js';
import type { RosterNode } from '../roster.js';
import { Census, type CensusSource, type Entry, roleOf } from './census.js';
import { nextStep, objectionToRemoving, type Step, votersFor } from './plan.js';
import { memberOf } from './seat.js';

/** etcd cannot make a change conditional, so one that was decided before a pause of this process is dropped. */
const DECISION_MS_MAX = 5000;
const CHANGE_DEADLINE_MS = 3000;
const WAIT_MS_MAX = 60_000;
/** How long a joining node waits for a node that is needed as a voter and does not answer. */
const STANDSTILL_MS_MAX = 5000;
const POLL_MS = 100;

export interface VotersOptions extends CensusSource {
  /** Asks for `tend` to be called again soon. */
  hurry(): void;
  readonly log: Logger;
}

/**
 * Keeps the right nodes voting in the cluster's own etcd. etcd's list of members is the only record of who does. The
 * node whose member leads changes that list, one step at a time, and every node starts or discards its member to match.
 */
export class Voters {
  readonly #census: Census;
  #lastRefusal = '';

  constructor(private readonly options: VotersOptions) {
    this.#census = new Census(options);
    options.links.peers.serveSeat(async () => {
      // Nobody asks unless something is about to change.
      options.hurry();
      return Buffer.from(JSON.stringify(options.seat.report));
    });
  }

  /** Does this node's part, once. */
  async tend(nodes: readonly RosterNode[], onRoles: (roles: Roles) => void): Promise<void> {
    const { links, seat, log } = this.options;
    const { members } = await links.etcd.request('MemberList', {});
    const seated = nodes.filter((node) => memberOf(node, members));
    links.aimAt(seated);
    onRoles(Object.fromEntries(seated.map((node) => [node.id, roleOf(memberOf(node, members))])));
    await seat.follow(members);
    await this.#relieveLeavingLeader(seated);

    const { home } = links.etcd;
    if (this.#isInOrder(nodes, members) || !(await home?.probe()) || !home?.isLeader) return this.#census.forget();
    const decidedAt = performance.now();
    const entries = await this.#census.take();
    const step = nextStep(entries);
    if (!step) return;
    this.options.hurry();
    if (performance.now() - decidedAt > DECISION_MS_MAX) return;
    await this.#carryOut(step, entries).catch(({ message: reason }: Error) => {
      if (reason !== this.#lastRefusal) log.warn({ ...step, reason }, "could not change etcd's members; trying again");
      this.#lastRefusal = reason;
    });
  }

  /** Resolves when the voters are as they should be, or as they can be. Throws if this node's member cannot start. */
  async settled(): Promise<void> {
    let movedAt = performance.now();
    const isSettled = await this.#until((entries) => {
      this.options.seat.checkStarts();
      if (nextStep(entries)) movedAt = performance.now();
      else if (entries.filter(({ role }) => role === 'voter').length === votersFor(entries.length)) return true;
      return performance.now() - movedAt > STANDSTILL_MS_MAX;
    });
    if (!isSettled) this.options.log.warn("etcd's voters are still changing; check that nodes reach its two ports");
  }

  async checkRemoval(node: NodeId): Promise<void> {
    let objection: string | undefined = "etcd's members did not answer";
    await this.#until((entries) => {
      objection = objectionToRemoving(node, entries);
      return true;
    }, STANDSTILL_MS_MAX);
    if (objection) throw new CommandError('IllegalOperation', objection);
  }

  /** Resolves when a node that is marked as leaving has no member. */
  async unseated(node: NodeId): Promise<void> {
    if (await this.#until((entries) => !entries.some(({ id, member }) => id === node && member))) return;
    throw new CommandError(
      'ExceededTimeLimit',
      `${node} still has a seat in etcd, which it gives up as soon as the others can keep a majority without it`,
    );
  }

  /** A node is often removed because it hangs, and would then never remove its own member. */
  async #relieveLeavingLeader(seated: readonly RosterNode[]): Promise<void> {
    const { etcd } = this.options.links;
    const leaving = seated.filter(({ isLeaving }) => isLeaving).map((node) => etcd.connectionTo(node.etcd?.clientUrl));
    const leader = leaving.find((member) => member?.isLeader);
    if (leader && etcd.home && !leaving.includes(etcd.home)) await handOver(leader, [etcd.home]);
  }

  /** From what is known already, so that a sound cluster is never asked. */
  #isInOrder(nodes: readonly RosterNode[], members: readonly Member[]): boolean {
    const { etcd } = this.options.links;
    const sound = nodes.filter((node) => {
      const member = memberOf(node, members);
      const status = etcd.connectionTo(member?.clientUrls[0])?.status;
      return roleOf(member) === 'voter' && status && status.leader !== '0';
    });
    const isWhole = sound.length === members.length && sound.length === votersFor(nodes.length);
    return isWhole && !nodes.some(({ isLeaving }) => isLeaving);
  }

  /** Sends each change once, to the leader: a repeat could arrive after other changes. */
  async #carryOut({ action, id }: Step, entries: readonly Entry[]): Promise<void> {
    const { nodeId, links, log } = this.options;
    const { home } = links.etcd;
    const { node, member, isLost, isAbsent } = entries.find((entry) => entry.id === id) as Entry;
    if (!home?.isLeader || action === 'await') return;
    if (!member) {
      await home.call('MemberAdd', { peerUrls: [node?.etcd?.peerUrl as string], isLearner: true }, CHANGE_DEADLINE_MS);
    } else if (action === 'promote') {
      await home.call('MemberPromote', { id: member.id }, CHANGE_DEADLINE_MS);
      log.info({ node: id }, 'made a node a voter in etcd');
    } else if (id === nodeId) {
      // The next leader removes it.
      const heirs = entries.filter(({ isLeaving }) => !isLeaving).map((heir) => heir.member?.clientUrls[0]);
      await handOver(
        home,
        links.etcd.connections.filter(({ url }) => heirs.includes(url)),
      );
    } else {
      await home.call('MemberRemove', { id: member.id }, CHANGE_DEADLINE_MS);
      const reason = isLost ? 'it cannot run again' : isAbsent ? 'it has been down too long' : 'it is not needed';
      log.info({ node: id, reason }, "removed a node's member from etcd");
    }
  }

  /** Each census also hurries every node that it asks. */
  async #until(isDone: (entries: Entry[]) => boolean, waitMs = WAIT_MS_MAX): Promise<boolean> {
    const { links, hurry } = this.options;
    const census = new Census(this.options);
    for (const giveUpAt = performance.now() + waitMs; performance.now() < giveUpAt && !links.etcd.closed; ) {
      hurry();
      const entries = await census.take().catch(() => undefined);
      if (entries && isDone(entries)) return true;
      await sleep(POLL_MS);
    }
    return false;
  }
}
