import { sleep } from '../clock.js';
import type { ClusterTime } from '../cluster-time.js';
import type { Core } from '../core.js';
import { CommandError } from '../errors.js';
import type { Announce, SizedMark } from '../journal/record.js';
import type { Member } from '../state/members.js';
import type { Range } from '../state/ranges.js';
import type { NodeId } from './peers.js';
import { Method } from './rpc.js';

export interface NodeInfo {
  readonly id: NodeId;
  readonly address: string;
  readonly state: 'live' | 'joining' | 'leaving' | 'down';
  readonly leads: number;
}

const APPLIED = new Method<ClusterTime, boolean>('applied');
const APPLIED_WAIT_MS_MAX = 60_000;
const APPLIED_RETRY_MS = 50;

/** A leader that does not answer is replaced once the journal, too, has not heard from it for this long. */
const SILENT_LEADER_MS = 1000;

/** This node's standing in the cluster, and who leads the ranges of nodes that cannot. */
export class Membership {
  constructor(
    private readonly core: Core,
    private readonly profile: Pick<Announce, 'address' | 'peerAddress' | 'avoidsLeading'>,
    private readonly neededFrom: () => SizedMark,
  ) {
    core.links.service.on(APPLIED, (time) => core.replica.appliedTime.reached(time).then(() => true));
  }

  list(): NodeInfo[] {
    const { state, links } = this.core;
    const ranges = state.ranges.all();
    return state.members.list().map((member) => ({
      id: member.id,
      address: member.address,
      state:
        state.members.isDown(member) || (member.standing !== 'joining' && !links.isUp(member.id))
          ? 'down'
          : (member.standing as NodeInfo['state']),
      leads: ranges.filter(({ range }) => range.leader === member.id).length,
    }));
  }

  /** Resolves once this node has applied its own announcement, and so everything before it. */
  async announce(standing: Announce['standing']): Promise<void> {
    await this.core.writer.control({ kind: 'announce', standing, ...this.profile, saved: this.neededFrom() });
  }

  /** Hands this node's ranges to the others before it stops. */
  async leave(): Promise<void> {
    await this.announce('leaving');
    await this.#reassign(({ leader }) => leader === this.core.nodeId);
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

  /** Moves a node's ranges away, then voids everything that it might still append. */
  async remove(node: NodeId): Promise<void> {
    await this.#reassign(({ leader }) => leader === node, node);
    await this.core.writer.control({ kind: 'remove', node });
  }

  /** Takes this node's share of the ranges whose leader is gone. No lease has to run out first: the guards fence it. */
  claimOrphans(): Promise<void> {
    return this.#reassign(
      ({ leader }) => !this.#canLead(this.core.state.members.get(leader)),
      undefined,
      this.core.nodeId,
    );
  }

  #canLead(member: Member | undefined): boolean {
    const { state, links } = this.core;
    if (!member || !state.members.isLive(member)) return false;
    return links.isUp(member.id) || state.head.elapsedMs - member.heardMs <= SILENT_LEADER_MS;
  }

  /** Every node deals the ranges out alike, so survivors seldom claim the same one. */
  async #reassign(isMoved: (range: Range) => boolean, excluded?: NodeId, onlyTo?: NodeId): Promise<void> {
    const { state, writer } = this.core;
    const able = state.members.list().filter((member) => member.id !== excluded && this.#canLead(member));
    const willing = able.filter(({ avoidsLeading }) => !avoidsLeading);
    const heirs = willing.length > 0 ? willing : able;
    const moves = state.ranges.all().flatMap(({ space, range }) => {
      const leader = heirs[range.id % heirs.length]?.id;
      if (!leader || leader !== (onlyTo ?? leader) || !isMoved(range)) return [];
      return [writer.control({ kind: 'lead', space, range: range.id, leader, replacesEpoch: range.epoch })];
    });
    await Promise.all(moves);
  }
}
