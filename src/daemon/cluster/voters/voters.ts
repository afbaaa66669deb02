import type { Logger } from 'pino';
import { CommandError } from '../../../engine/base/errors.js';
import type { NodeId } from '../../../engine/base/peers.js';
import { evensOutZones } from '../../../engine/storage/state/zones.js';
import type { Member } from '../../etcd/api.js';
import { handOver } from '../../etcd/membership.js';
import { type LocalMember, memberOf } from '../local-member.js';
import type { LocalView } from '../local-view.js';
import type { RosterNode } from '../roster.js';
import type { RosterStore } from '../roster-store.js';
import { waitUntil } from '../waiting.js';
import { Census, type CensusSource, type Entry, roleOf } from './census.js';
import { nextStep, objectionToRemoving, type Step, votersFor } from './plan.js';

/** etcd cannot make a change conditional, so one that was decided before a pause of this process is dropped. */
const DECISION_MS_MAX = 5000;
const CHANGE_DEADLINE_MS = 3000;
const WAIT_MS_MAX = 60_000;
/** How long a joining node waits for a node that is needed as a voter and does not answer. */
const STANDSTILL_MS_MAX = 5000;

export interface VotersOptions extends CensusSource {
  readonly view: LocalView;
  readonly store: RosterStore;
  readonly member: LocalMember;
  /** Points the client at these nodes' members. */
  aimAt(nodes: readonly RosterNode[]): void;
  /** Asks for `tend` to be called again soon. */
  hurry(): void;
  readonly signal: AbortSignal;
  readonly log: Logger;
}

/**
 * Keeps the right nodes voting in the cluster's own etcd. etcd's list of members is the only record of who does. The
 * node whose member leads changes that list, one step at a time, and every node starts or discards its member to match.
 */
export class Voters {
  readonly #census: Census;

  constructor(private readonly options: VotersOptions) {
    this.#census = new Census(options);
  }

  /** How many voters there should be, and how many had a leader when they were last asked. */
  get counts(): { wanted: number; ready: number } {
    const { view, client } = this.options;
    const ready = client.connections.filter(({ status }) => status && !status.isLearner && status.leader !== '0');
    return { wanted: votersFor(view.roster.nodes.filter((node) => !node.isLeaving)), ready: ready.length };
  }

  /** Learns which nodes have members, and points the client at those. */
  async refresh(): Promise<Member[]> {
    const { view, client, aimAt } = this.options;
    const { members } = await client.request('MemberList', {});
    const owners = view.roster.nodes.filter((node) => memberOf(node, members));
    aimAt(owners);
    view.save({ roles: Object.fromEntries(owners.map((node) => [node.id, roleOf(memberOf(node, members))])) });
    return members;
  }

  /** Does this node's part, once. */
  async tend(): Promise<void> {
    const { client, member, hurry } = this.options;
    const members = await this.refresh();
    await member.follow(members);
    await this.#followAddress(members);
    await this.#relieveLeavingLeader();

    const { home } = client;
    if (this.#isInOrder(members) || !(await home?.probe()) || !home?.isLeader) return this.#census.forget();
    const decidedAt = performance.now();
    const entries = await this.#census.take();
    const step = nextStep(entries);
    if (!step) return;
    hurry();
    // A new member could not hear from a voter that does not trust its key yet.
    if (step.action !== 'remove' && entries.some((entry) => entry.member && entry.isBehindOnKeys)) return;
    if (performance.now() - decidedAt <= DECISION_MS_MAX) await this.#carryOut(step, entries);
  }

  /**
   * Resolves when the voters are as they should be, or as they can be. A node whose own member cannot start serves all
   * the same, through the others' members, just as it would if its member failed later.
   */
  async settled(): Promise<void> {
    const { member, log } = this.options;
    let movedAt = performance.now();
    const isSettled = await this.#until((entries) => {
      if (member.fault) return true;
      if (nextStep(entries) || entries.some(({ isBehindOnKeys }) => isBehindOnKeys)) movedAt = performance.now();
      else if (entries.filter(({ role }) => role === 'voter').length === votersFor(entries)) return true;
      return performance.now() - movedAt > STANDSTILL_MS_MAX;
    });
    if (member.fault) log.error({ cause: member.fault }, "this node's etcd member did not start, so it has no vote");
    else if (!isSettled) log.warn("etcd's voters are still changing; check that nodes reach its two ports");
    await this.refresh().catch((error) => log.warn({ reason: error.message }, "could not list etcd's members"));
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
  async released(node: NodeId): Promise<void> {
    if (await this.#until((entries) => !entries.some(({ id, member }) => id === node && member))) return;
    throw new CommandError(
      'ExceededTimeLimit',
      `${node} still votes in etcd, which it stops doing as soon as the others can keep a majority without it`,
    );
  }

  /** Tells etcd where this node's member is, if the node has come back on another address. */
  async #followAddress(members: readonly Member[]): Promise<void> {
    const { view, client, log } = this.options;
    const [own, peerUrl] = [view.own && memberOf(view.own, members), view.own?.etcd?.peerUrl];
    if (!own || !peerUrl || own.peerUrls[0] === peerUrl) return;
    // Two nodes may have swapped addresses, and etcd lets no two members have the same. The other then corrects its own.
    const former = members.find(({ peerUrls }) => peerUrls[0] === peerUrl);
    if (former) await client.request('MemberUpdate', { id: former.id, peerUrls: [`https://m${former.id}.invalid:1`] });
    await client.request('MemberUpdate', { id: own.id, peerUrls: [peerUrl] });
    log.info({ peerUrl }, "gave this node's etcd member its new address");
  }

  /** A node is often removed because it hangs, and would then never remove its own member. */
  async #relieveLeavingLeader(): Promise<void> {
    const { view, client, log } = this.options;
    const leaving = view.roster.nodes
      .filter((node) => node.isLeaving)
      .map(({ etcd }) => client.connectionTo(etcd?.clientUrl));
    const leader = leaving.find((member) => member?.isLeader);
    if (leader && client.home && !leaving.includes(client.home)) await handOver(leader, [client.home], log);
  }

  /** From what is known already, so that a sound cluster takes no census. */
  #isInOrder(members: readonly Member[]): boolean {
    const { view, client } = this.options;
    const { nodes } = view.roster;
    const sound = nodes.filter((node) => {
      const member = memberOf(node, members);
      const status = client.connectionTo(member?.clientUrls[0])?.status;
      return roleOf(member) === 'voter' && status && status.leader !== '0';
    });
    if (sound.length !== members.length || sound.length !== votersFor(nodes)) return false;
    const callsForChange = (node: RosterNode) =>
      node.isLeaving || (!sound.includes(node) && evensOutZones(node, sound));
    return !nodes.some(callsForChange);
  }

  /** Sends each change once, to the leader: a repeat could arrive after other changes. */
  async #carryOut({ action, id }: Step, entries: readonly Entry[]): Promise<void> {
    const { view, store, client, log } = this.options;
    const { home } = client;
    const { node, member, isLost, isAbsent } = entries.find((entry) => entry.id === id) as Entry;
    if (!home?.isLeader || action === 'await') return;
    if (!member) {
      await home.call('MemberAdd', { peerUrls: [node?.etcd?.peerUrl as string], isLearner: true }, CHANGE_DEADLINE_MS);
    } else if (action === 'promote') {
      await home.call('MemberPromote', { id: member.id }, CHANGE_DEADLINE_MS);
      log.info({ node: id }, 'made a node a voter in etcd');
      // By this, an image of a disk from before the promotion is known to be old.
      await store.change((roster) => void roster.serial++);
    } else if (id === view.nodeId) {
      // The next leader removes it.
      const heirs = entries.filter(({ isLeaving }) => !isLeaving).map((heir) => heir.member?.clientUrls[0]);
      await handOver(
        home,
        client.connections.filter(({ url }) => heirs.includes(url)),
        log,
      );
    } else {
      await home.call('MemberRemove', { id: member.id }, CHANGE_DEADLINE_MS);
      const reason = isLost ? 'it cannot run again' : isAbsent ? 'it has been down too long' : 'it is not needed';
      log.info({ node: id, reason }, "removed a node's member from etcd");
    }
  }

  /** Each census also hurries every node that it asks. One that fails, as during an election, is taken again. */
  #until(isDone: (entries: Entry[]) => boolean, waitMs = WAIT_MS_MAX): Promise<boolean> {
    const { hurry, signal, log } = this.options;
    const census = new Census(this.options);
    const ask = async () => {
      hurry();
      const entries = await census.take().catch((error) => log.debug({ reason: error.message }, 'a census failed'));
      return entries !== undefined && isDone(entries);
    };
    return waitUntil(ask, waitMs, signal);
  }
}
