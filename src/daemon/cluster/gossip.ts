import type { Logger } from 'pino';
import type { NodeId } from '../../engine/base/peers.js';
import { raceTimer } from '../../engine/base/time/clock.js';
import { isOtherRelease, MIXED_RELEASES } from '../peers/dial.js';
import type { PeerNetwork } from '../peers/network.js';
import { askAsStranger } from '../peers/stranger.js';
import { systemClock } from '../system/system-clock.js';
import type { Identity } from '../tls/identity.js';
import type { ClusterFile, Receipt } from './cluster-file.js';
import type { ForkDetector } from './fork-detector.js';
import type { MemberCondition } from './local-member.js';
import type { LocalView } from './local-view.js';
import { type Roster, type RosterNode, type Standing, standingIn } from './roster.js';

const DEADLINE_MS = 2000;
const OTHER_RELEASE = `a node runs another release of Tesela. ${MIXED_RELEASES}`;

/** What a node says of itself to the others. */
export interface Report {
  /** The serial number of the latest roster whose keys both its peer port and its etcd member go by. */
  readonly enforcedSerial: number;
  readonly hasMajority: boolean;
  /** Whether the node has found itself forked. It is then stopping, and its etcd member must not be believed. */
  readonly isForked: boolean;
  readonly avoidsLeading: boolean;
  readonly member: MemberCondition | undefined;
  readonly memberFault: string | undefined;
  readonly certificateExpiresAtMs: number | undefined;
  /** The generation of the certificate authority that the node uses for clients. */
  readonly authorityGeneration: number;
}

/** What both ends of an exchange say. */
interface Message {
  readonly from: NodeId;
  readonly serial: number;
  /** The latest receipt that the sender holds from the receiver. */
  readonly yourReceipt: Receipt | undefined;
}

/** Between nodes that trust each other. The roster is sent only to a node whose copy is older. */
interface Greeting extends Message {
  readonly roster: Roster | undefined;
  readonly isUrgent: boolean;
}

interface GreetingReply extends Message {
  readonly roster: Roster | undefined;
  readonly receipt: Receipt;
  readonly report: Report;
}

/** To a node that would not take a greeting, perhaps because one of the two no longer trusts the other. */
export interface CheckIn extends Message {
  readonly kind: 'checkIn';
  /** The journal's identity, which only a node of the cluster knows. */
  readonly cluster: string;
  readonly applicant: string;
}

interface CheckInReply extends Message {
  readonly standing: Standing;
  readonly enforcedSerial: number;
}

interface GossipParts {
  readonly view: LocalView;
  readonly peers: PeerNetwork;
  readonly identity: Identity;
  readonly forks: ForkDetector;
  report(): Report;
  /** Asks for this node's routine check to run soon. */
  hurry(): void;
  readonly log: Logger;
}

/** Whether the node of this file answers at the address that the file has for it, as when a directory was copied. */
export async function isRunningElsewhere({ nodeId, origin, roster }: ClusterFile): Promise<boolean> {
  const own = roster.nodes.find(({ id }) => id === nodeId);
  if (!own) return false;
  const request = { kind: 'checkIn', cluster: origin.identity, from: nodeId };
  const visit = await askAsStranger<CheckInReply>(own.peerAddress, () => request, DEADLINE_MS).catch(() => undefined);
  return visit?.reply.from === nodeId;
}

/**
 * What nodes tell each other directly, which needs no majority: how they are, and the roster, for a node that cannot
 * reach etcd because addresses or keys have changed. It is also how a node learns that it is removed, or is a fork.
 */
export class Gossip {
  /** The replies of the nodes that answered when they were last asked. */
  readonly #replies = new Map<NodeId, GreetingReply>();
  readonly #forked = new Set<NodeId>();
  /** What the log last said of each node that takes no greeting. */
  readonly #notices = new Map<NodeId, string>();

  constructor(private readonly parts: GossipParts) {
    parts.peers.serveGossip(async (request) => Buffer.from(JSON.stringify(this.#answer(JSON.parse(`${request}`)))));
  }

  /** The node's last report, if it answered when it was last asked. */
  reportOf(id: NodeId): Report | undefined {
    return id === this.parts.view.nodeId ? this.parts.report() : this.#replies.get(id)?.report;
  }

  /** Whether the node's last word, however long ago, was that it had forked the cluster. */
  isForked(id: NodeId): boolean {
    return this.#forked.has(id);
  }

  runsOtherRelease(id: NodeId): boolean {
    return this.#notices.get(id) === OTHER_RELEASE;
  }

  /** @param isUrgent Has the node run its routine check at once, because something is about to change. */
  async ask(node: RosterNode, isUrgent: boolean): Promise<Report | undefined> {
    if (node.id === this.parts.view.nodeId) return this.parts.report();
    await this.#greet(node, isUrgent);
    return this.reportOf(node.id);
  }

  /** Asks every other node. Returns the serial numbers that are enforced by those that answered in either way. */
  async round(isUrgent = false): Promise<number[]> {
    const askInEitherWay = async (node: RosterNode) =>
      (await this.#greet(node, isUrgent)) === 'refused' ? this.#checkIn(node) : this.reportOf(node.id);
    const replies = await Promise.all(this.parts.view.others.map(askInEitherWay));
    return replies.flatMap((reply) => reply?.enforcedSerial ?? []);
  }

  answerCheckIn({ cluster, from, applicant, yourReceipt }: CheckIn): CheckInReply {
    const { view, forks, report } = this.parts;
    if (cluster !== view.file.origin.identity) throw new Error('That node is of another cluster.');
    forks.examine(yourReceipt);
    const standing = standingIn(view.roster, from, applicant);
    return { ...this.#messageTo(from), standing, enforcedSerial: report().enforcedSerial };
  }

  async #greet({ id, peerAddress }: RosterNode, isUrgent: boolean): Promise<'answered' | 'silent' | 'refused'> {
    const { view, peers, forks, log } = this.parts;
    const roster = this.#rosterIfAfter(this.#replies.get(id)?.serial ?? view.roster.serial);
    const greeting: Greeting = { ...this.#messageTo(id), roster, isUrgent };
    try {
      const replying = peers.gossip(peerAddress, Buffer.from(JSON.stringify(greeting)));
      const bytes = await raceTimer(systemClock, DEADLINE_MS, replying, () => undefined);
      if (!bytes) {
        this.#replies.delete(id);
        return 'silent';
      }
      const reply: GreetingReply = JSON.parse(bytes.toString());
      if (reply.from !== id) throw new Error(`${reply.from} now has the address ${peerAddress}`);
      this.#hear(reply);
      forks.keep(id, reply.receipt);
      this.#replies.set(id, reply);
      this.#notices.delete(id);
      if (reply.report.isForked) this.#forked.add(id);
      else this.#forked.delete(id);
      return 'answered';
    } catch (error) {
      log.debug({ node: id, reason: (error as Error).message }, 'a node did not take a greeting');
      this.#replies.delete(id);
      return 'refused';
    }
  }

  #answer(greeting: Greeting): GreetingReply {
    const { forks, report, hurry } = this.parts;
    this.#hear(greeting);
    if (greeting.isUrgent) hurry();
    const roster = this.#rosterIfAfter(greeting.serial);
    return { ...this.#messageTo(greeting.from), roster, receipt: forks.receipt, report: report() };
  }

  #hear({ yourReceipt, serial, roster }: Greeting | GreetingReply): void {
    const { view, forks, hurry } = this.parts;
    forks.examine(yourReceipt);
    if (serial > view.roster.serial) hurry();
    // A node that reaches etcd takes the roster from there, and from no one who may be a fork.
    if (roster && !view.hasMajority) view.adopt(roster);
  }

  async #checkIn({ id, peerAddress }: RosterNode): Promise<CheckInReply | undefined> {
    const { view, identity, forks } = this.parts;
    const { applicant, file } = view;
    const request: CheckIn = { ...this.#messageTo(id), kind: 'checkIn', cluster: file.origin.identity, applicant };
    try {
      const visit = await askAsStranger<CheckInReply>(peerAddress, () => request, DEADLINE_MS, identity.trusted);
      const { standing, serial, yourReceipt } = visit.reply;
      forks.examine(yourReceipt);
      // A node with an older roster may simply not have heard of this one yet.
      if (standing !== 'member' && serial > view.roster.serial && (!view.hasMajority || view.own?.isLeaving)) {
        if (visit.isTrusted) view.end(standing);
        else
          this.#notice(id, 'a node whose key this one does not know says that this one has been removed or replaced');
      }
      return visit.isTrusted ? visit.reply : undefined;
    } catch (error) {
      // The engine logs a node that is merely down.
      if (isOtherRelease(error)) this.#notice(id, OTHER_RELEASE);
      else this.#notices.delete(id);
      return undefined;
    }
  }

  #notice(node: NodeId, message: string): void {
    if (this.#notices.get(node) !== message) this.parts.log.error({ node }, message);
    this.#notices.set(node, message);
  }

  #messageTo(id: NodeId): Message {
    const { nodeId, roster, file } = this.parts.view;
    return { from: nodeId, serial: roster.serial, yourReceipt: file.receipts[id] };
  }

  #rosterIfAfter(serial: number): Roster | undefined {
    const { roster } = this.parts.view;
    return roster.serial > serial ? roster : undefined;
  }
}
