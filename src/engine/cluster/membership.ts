import { CommandError } from '../base/errors.js';
import type { NodeId } from '../base/peers.js';
import { raceTimer, sleep } from '../base/time/clock.js';
import type { ClusterTime } from '../base/time/cluster-time.js';
import { type Announce, isApplied, type SizedMark } from '../storage/journal/record.js';
import type { WriteCore } from './core.js';
import { Method } from './rpc.js';

export interface NodeInfo {
  readonly id: NodeId;
  readonly address: string;
  readonly zone: string | undefined;
  readonly state: 'live' | 'joining' | 'leaving' | 'draining' | 'down';
  readonly leads: number;
  /** The ranges that it is a replica of. */
  readonly holds: number;
}

const APPLIED = new Method<ClusterTime, boolean>('applied');
const APPLIED_WAIT_MS_MAX = 60_000;
const APPLIED_RETRY_MS = 50;

/** A leader that does not answer is replaced once the journal, too, has not heard from it for this long. */
const SILENT_LEADER_MS = 1000;

/** This node's standing in the cluster, and who leads the ranges of nodes that cannot. */
export class Membership {
  constructor(
    private readonly core: WriteCore,
    private readonly profile: Pick<Announce, 'address' | 'peerAddress' | 'avoidsLeading' | 'avoidsStoring' | 'zone'>,
    private readonly neededFrom: () => SizedMark,
  ) {
    core.links.service.on(APPLIED, (time) => core.replica.appliedTime.reached(time).then(() => true));
  }

  list(): NodeInfo[] {
    const { state, links } = this.core;
    return state.members.list().map((member) => ({
      id: member.id,
      address: member.address,
      zone: member.zone,
      state:
        state.members.isDown(member) || (member.standing !== 'joining' && !links.isUp(member.id))
          ? 'down'
          : member.isDraining
            ? 'draining'
            : (member.standing as NodeInfo['state']),
      leads: state.ranges.countLedBy(member.id),
      holds: state.ranges.placements.countOn(member.id),
    }));
  }

  /** Resolves once this node has applied its own announcement, and so everything before it. */
  async announce(standing: Announce['standing']): Promise<void> {
    await this.core.writer.control({ kind: 'announce', standing, ...this.profile, saved: this.neededFrom() });
  }

  /**
   * Resolves once an older member has applied this node's announcement, if it is a newcomer and there is any such. Until
   * then a write that it acknowledged could be missed by a barrier, which asks only the members that it knows of.
   */
  async introduce(): Promise<void> {
    const { state, links, nodeId, replica, clock } = this.core;
    const { time } = replica;
    for (; state.members.get(nodeId)?.isNewcomer; await sleep(clock, APPLIED_RETRY_MS)) {
      // An outage is waited out, unless the node has closed.
      if (this.core.scheduler.isStopped) this.core.checkServing();
      const elders = state.members.list().filter(({ isNewcomer }) => !isNewcomer);
      const answers = elders.map(({ id }) =>
        raceTimer(clock, SILENT_LEADER_MS, links.ask(id, APPLIED, time), () => false),
      );
      if (elders.length === 0 || (await Promise.all(answers)).includes(true)) return;
    }
  }

  /** Hands this node's ranges to the others before it stops. */
  async leave(): Promise<void> {
    await this.announce('leaving');
    await this.#reassign([this.core.nodeId]);
  }

  /** Whether that many nodes apply, within the time, everything that has been acknowledged so far. */
  async awaitApplied(nodeCount: number, timeoutMs = APPLIED_WAIT_MS_MAX): Promise<boolean> {
    const { state, links, nodeId, replica, clock } = this.core;
    await this.core.barrier();
    const { time } = replica;
    const applied = new Set([nodeId]);
    for (const deadlineMs = clock.monotonicMs() + timeoutMs; ; await sleep(clock, APPLIED_RETRY_MS)) {
      const waiting = state.members.list().filter(({ id }) => !applied.has(id));
      await Promise.all(waiting.map(async ({ id }) => (await links.ask(id, APPLIED, time)) && applied.add(id)));
      if (applied.size >= nodeCount || clock.monotonicMs() > deadlineMs) return applied.size >= nodeCount;
    }
  }

  checkMember(node: NodeId): void {
    const members = this.core.state.members.list();
    if (!members.some(({ id }) => id === node)) {
      throw new CommandError('ShardNotFound', `There is no node ${JSON.stringify(node)}`);
    }
    if (members.length === 1) {
      throw new CommandError('IllegalOperation', `${node} is the last node, and holds the only copy of the data`);
    }
  }

  /** Voids everything that the node might still append. It has been drained, or other nodes have all that it held. */
  async remove(node: NodeId): Promise<void> {
    const verdict = await this.core.writer.control({ kind: 'remove', node });
    if (!isApplied(verdict)) throw new CommandError('IllegalOperation', `${node} was not removed: ${verdict}`);
  }

  /** Takes this node's share of the ranges whose leader is gone. No lease has to run out first: the guards fence it. */
  claimOrphans(): Promise<void> {
    const { state, nodeId } = this.core;
    const gone = state.ranges.leaders().filter((leader) => !this.#canLead(leader));
    return this.#reassign(gone, nodeId);
  }

  #canLead(node: NodeId): boolean {
    const { state, links } = this.core;
    const member = state.members.get(node);
    if (!member || !state.members.isLive(member)) return false;
    return links.isUp(member.id) || state.head.elapsedMs - member.heardMs <= SILENT_LEADER_MS;
  }

  /** Every node deals the ranges out alike, so survivors seldom claim the same one. */
  async #reassign(formerLeaders: readonly NodeId[], onlyTo?: NodeId): Promise<void> {
    if (formerLeaders.length === 0) return;
    const { state, writer } = this.core;
    const { ranges, members } = state;
    const moves = ranges.all().flatMap((range) => {
      if (!formerLeaders.includes(range.leader)) return [];
      const leader = members.leaderAmong(ranges.placementOf(range).replicas, range.id, (node) => this.#canLead(node));
      if (!this.#canLead(leader) || leader !== (onlyTo ?? leader)) return [];
      return [writer.control({ kind: 'lead', range: range.id, leader, replacesEpoch: range.epoch })];
    });
    await Promise.all(moves);
  }
}
