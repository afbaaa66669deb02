import { CommandError } from '../base/errors.js';
import type { Log } from '../base/log.js';
import type { NodeId, Peers } from '../base/peers.js';
import type { Members } from '../storage/state/members.js';
import { callPeer, Method, PeerService } from './rpc.js';

/** Answers whether the node serves. */
const PING = new Method<null, boolean>('ping');

/** Counted in beats, not milliseconds, so that a stall of our own event loop is not blamed on a peer. */
const SILENT_BEATS_MAX = 5;

interface Link {
  isUp: boolean;
  /** Beats for which the ping in flight has waited. */
  waitedBeats: number | undefined;
}

/** The code with which a node that is stopping, or has lost the journal, fails its work. Drivers retry on both. */
export const isUnavailability = (error: CommandError): boolean =>
  error.is('InterruptedDueToReplStateChange') || error.is('ShutdownInProgress');

/** Which other nodes answer this one. It steers work and never decides an outcome, so it may be wrong. */
export class Links {
  readonly service = new PeerService();
  readonly #links = new Map<NodeId, Link>();

  constructor(
    private readonly self: NodeId,
    private readonly peers: Peers,
    private readonly members: Members,
    private readonly log: Log,
    isServing: () => boolean,
  ) {
    this.service.on(PING, isServing);
  }

  isUp(node: NodeId): boolean {
    return node === this.self || this.#linkTo(node).isUp;
  }

  /** Undefined if the node is unavailable, in which case it may or may not have acted on the request. */
  async ask<Request, Reply>(
    node: NodeId,
    method: Method<Request, Reply>,
    request: Request,
  ): Promise<Reply | undefined> {
    return this.isUp(node) ? this.#call(node, method, request) : undefined;
  }

  beat(): void {
    for (const { id, peerAddress } of this.members.list()) {
      if (id === this.self || !peerAddress) continue;
      const link = this.#linkTo(id);
      if (link.waitedBeats === undefined) void this.#ping(id, link);
      else if (++link.waitedBeats >= SILENT_BEATS_MAX) this.peers.disconnect(peerAddress);
    }
  }

  async #ping(node: NodeId, link: Link): Promise<void> {
    link.waitedBeats = 0;
    const isServing = await this.#call(node, PING, null);
    if (isServing !== undefined) this.#mark(node, isServing, 'it has lost the journal, or is stopping');
    link.waitedBeats = undefined;
  }

  async #call<Request, Reply>(node: NodeId, method: Method<Request, Reply>, request: Request) {
    const member = this.members.get(node);
    if (!member || member.standing === 'removed') return undefined;
    try {
      return await callPeer(this.peers, member.peerAddress, method, request);
    } catch (error) {
      if (error instanceof CommandError && !isUnavailability(error)) throw error;
      this.#mark(node, false, `${method.name}: ${(error as Error).message}`);
      return undefined;
    }
  }

  /** @param cause Why the node is taken to be down, if it is. */
  #mark(node: NodeId, isUp: boolean, cause: string): void {
    const link = this.#linkTo(node);
    if (link.isUp === isUp) return;
    link.isUp = isUp;
    if (isUp) this.log.info({ peer: node }, 'a node is back');
    else this.log.warn({ peer: node, cause }, 'a node is down');
  }

  #linkTo(node: NodeId): Link {
    const link = this.#links.get(node) ?? { isUp: true, waitedBeats: undefined };
    this.#links.set(node, link);
    return link;
  }
}
