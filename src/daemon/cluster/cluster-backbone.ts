import { CommandError } from '../../engine/base/errors.js';
import type { NodeId, Peers } from '../../engine/base/peers.js';
import type { Backbone, Health, Roles } from '../backbone/backbone.js';
import { EtcdJournal } from '../etcd/journal.js';
import { formatAddress } from '../system/hosts.js';
import { finalError } from './cluster-file.js';
import { Coordinator, type CoordinatorParts } from './coordinator.js';
import type { CheckIn } from './gossip.js';
import { type ProvenRequest, Sponsor } from './joining/sponsor.js';
import { Removals } from './removals.js';

const NEVER = new Promise<never>(() => {});

/** What the engine of a cluster's node stands on: the journal in etcd, the connections to its peers, and who they are. */
export class ClusterBackbone implements Backbone {
  readonly mode = 'cluster';
  readonly nodeId: NodeId;
  readonly advertisedHost: string;
  readonly zone: string | undefined;
  readonly peerAddress: string;
  readonly journal: EtcdJournal;
  readonly peers: Peers;
  readonly removed: Promise<void>;
  readonly expelled: Promise<Error>;
  readonly #coordinator: Coordinator;
  readonly #sponsor: Sponsor;
  readonly #removals: Removals;

  constructor(private readonly parts: CoordinatorParts) {
    const { dataDir, view, etcd, peers, log } = parts;
    const { nodeId, addresses, origin, zone } = view.file;
    this.nodeId = nodeId;
    this.advertisedHost = addresses.advertisedHost;
    this.zone = zone;
    this.peerAddress = formatAddress(addresses.advertisedHost, addresses.peerPort);
    this.journal = new EtcdJournal(etcd.client, origin, log);
    this.peers = peers;
    this.#coordinator = new Coordinator(parts);
    const { store, gossip, voters, signal } = this.#coordinator;
    this.#sponsor = new Sponsor({ ...parts, store, gossip, peerAddress: this.peerAddress });
    this.#removals = new Removals({ view, store, gossip, voters, signal });
    this.removed = view.ended.then((stage) => (stage === 'removed' ? this.#removals.ended(nodeId) : NEVER));
    this.expelled = view.ended.then((stage) => (stage === 'removed' ? NEVER : finalError(stage, nodeId, dataDir)));
    peers.serveStrangers(async (bytes, session) => {
      const request: CheckIn | ProvenRequest = JSON.parse(bytes.toString()) ?? {};
      const reply = request.kind === 'checkIn' ? gossip.answerCheckIn(request) : this.#sponsor.answer(request, session);
      return Buffer.from(JSON.stringify(await reply));
    });
  }

  get nodeIds(): NodeId[] {
    return this.parts.view.roster.nodes.map(({ id }) => id);
  }

  get roles(): Roles {
    return this.parts.view.file.roles;
  }

  get health(): Health {
    const { view } = this.parts;
    const { gossip, voters } = this.#coordinator;
    const nodes = view.roster.nodes.map(({ id, version }) => {
      const report = gossip.reportOf(id);
      const { hasMajority, certificateExpiresAtMs, memberFault } = report ?? {};
      const [isAnswering, runsOtherRelease] = [report !== undefined, gossip.runsOtherRelease(id) || undefined];
      return { id, version, runsOtherRelease, isAnswering, hasMajority, certificateExpiresAtMs, memberFault };
    });
    return { hasMajority: view.hasMajority, voters: voters?.counts, nodes };
  }

  /** Resolves when the engine may use the journal. Aborting the signal ends any wait, with an error. */
  async start(signal: AbortSignal): Promise<void> {
    const stop = () => this.#coordinator.stop();
    signal.throwIfAborted();
    signal.addEventListener('abort', stop);
    await this.#coordinator.start().finally(() => signal.removeEventListener('abort', stop));
  }

  async checkHealth(): Promise<void> {
    const { view, etcd } = this.parts;
    await Promise.all([etcd.client.survey(), ...view.others.map((node) => this.#coordinator.gossip.ask(node, false))]);
  }

  async donors(): Promise<string[]> {
    return this.parts.view.others.map(({ peerAddress }) => peerAddress);
  }

  invite(expiresInSeconds: number): Promise<{ token: string; expiresAt: Date }> {
    return this.#sponsor.invite(expiresInSeconds);
  }

  async checkRemoval(node: NodeId): Promise<void> {
    const { nodes } = await this.#coordinator.readRoster();
    if (!nodes.some(({ id }) => id === node)) return;
    if (nodes.length === 1) throw new CommandError('IllegalOperation', `${node} is the cluster's only node`);
    await this.#coordinator.voters?.checkRemoval(node);
  }

  remove(node: NodeId): Promise<void> {
    return this.#removals.remove(node);
  }

  rotateKeys(): Promise<string> {
    return this.#coordinator.rotation.run();
  }

  async close(): Promise<void> {
    const { view, etcd, peers } = this.parts;
    this.#coordinator.stop();
    view.close();
    this.journal.close();
    await etcd.close();
    peers.close();
  }
}
