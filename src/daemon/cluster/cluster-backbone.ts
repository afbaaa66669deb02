import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { CommandError } from '../../engine/base/errors.js';
import type { NodeId, Peers } from '../../engine/base/peers.js';
import { Deferred } from '../../engine/base/structures/deferred.js';
import type { Backbone, Roles } from '../backbone/backbone.js';
import { EtcdJournal } from '../etcd/journal.js';
import { handOver } from '../etcd/membership.js';
import { formatAddress } from '../system/hosts.js';
import { fingerprintOf } from '../tls/identity.js';
import { type Admission, readApplication } from './admission.js';
import { type ClusterFile, removedError, writeClusterFile } from './cluster-file.js';
import { createSecret, formatToken, hashOf } from './invitation.js';
import type { Links } from './links.js';
import { Roster, type RosterNode } from './roster.js';
import { Routine } from './routine.js';
import { Voters } from './voters/voters.js';

interface BackboneOptions {
  readonly dataDir: string;
  readonly absenceMsMax?: number | undefined;
  readonly log: Logger;
}

/** What the engine of a cluster's node stands on: the journal in etcd, the links to its peers, and who they are. */
export class ClusterBackbone implements Backbone {
  readonly mode = 'cluster';
  readonly nodeId: NodeId;
  readonly advertisedHost: string;
  readonly peerAddress: string;
  readonly journal: EtcdJournal;
  readonly peers: Peers;
  readonly #dataDir: string;
  readonly #links: Links;
  readonly #roster: Roster;
  readonly #log: Logger;
  readonly #removal = new Deferred();
  /** Absent when the operator runs etcd. */
  readonly #voters: Voters | undefined;
  readonly #checks: Routine;
  /** Those under way, which can take long and are asked for again meanwhile. */
  readonly #removals = new Map<NodeId, Promise<void>>();
  #file: ClusterFile;
  #savedFile: ClusterFile;

  constructor(file: ClusterFile, links: Links, { dataDir, absenceMsMax, log }: BackboneOptions) {
    this.#dataDir = dataDir;
    this.#file = this.#savedFile = file;
    this.#links = links;
    this.#log = log;
    this.#roster = new Roster(links.etcd, file.origin.identity, file.nodeId);
    this.nodeId = file.nodeId;
    this.advertisedHost = file.addresses.advertisedHost;
    this.peerAddress = formatAddress(this.advertisedHost, file.addresses.peerPort);
    this.journal = new EtcdJournal(links.etcd, file.origin, log);
    this.peers = links.peers;
    links.peers.serveJoins((request) => this.#admit(request));
    const { seat } = links;
    const [nodes, hurry] = [() => this.#refresh(), () => this.#checks.hurry()];
    this.#voters = seat && new Voters({ nodeId: file.nodeId, links, seat, nodes, hurry, absenceMsMax, log });
    this.#checks = new Routine(() => this.#check());
  }

  get removed(): Promise<void> {
    return this.#removal.promise;
  }

  get nodeIds(): NodeId[] {
    return this.#file.nodes.map(({ id }) => id);
  }

  get roles(): Roles {
    return this.#file.roles;
  }

  /** Waits for the voters that this node's arrival calls for, so that a cluster of three is safe once it has formed. */
  async finishJoining(): Promise<void> {
    await this.#refresh();
    if (this.#file.stage === 'removed') throw removedError(this.nodeId, this.#dataDir);
    await this.#voters?.settled();
    this.#save({ stage: 'member' });
  }

  async donors(): Promise<string[]> {
    return this.#file.nodes.filter(({ id }) => id !== this.nodeId).map(({ peerAddress }) => peerAddress);
  }

  async invite(expiresInSeconds: number): Promise<{ token: string; expiresAt: Date }> {
    const secret = createSecret();
    const expiresAt = new Date(Date.now() + 1000 * expiresInSeconds);
    await this.#roster.invite(hashOf(secret), expiresAt.getTime());
    const authority = fingerprintOf(this.#links.identity.authority.cert);
    const runsEtcd = !this.#file.externalEtcd;
    return { token: formatToken({ sponsor: this.peerAddress, runsEtcd, authority, secret }), expiresAt };
  }

  async checkRemoval(node: NodeId): Promise<void> {
    const nodes = await this.#refresh();
    const leaving = nodes.find(({ id }) => id === node);
    if (!leaving) return;
    if (nodes.length === 1) throw new CommandError('IllegalOperation', `${node} is the cluster's only node`);
    await this.#voters?.checkRemoval(node);
  }

  remove(node: NodeId): Promise<void> {
    const removal = this.#removals.get(node) ?? this.#takeOut(node).finally(() => this.#removals.delete(node));
    this.#removals.set(node, removal);
    return removal;
  }

  async close(): Promise<void> {
    this.#checks.stop();
    this.journal.close();
    const { home, connections } = this.#links.etcd;
    if (home) await handOver(home, connections);
    await this.#links.close();
  }

  async #takeOut(node: NodeId): Promise<void> {
    await this.#roster.markLeaving(node);
    await this.#voters?.unseated(node);
    await this.#roster.remove(node);
    await this.#refresh();
  }

  async #admit(request: Buffer): Promise<Buffer> {
    const { secret, applicant, endpoints } = readApplication(request);
    const { origin, externalEtcd } = this.#file;
    if (!endpoints.etcd === !externalEtcd) throw new Error('The token was altered. Copy it again.');
    const { nodeId, nodes } = await this.#roster.admit(hashOf(secret), applicant, endpoints);
    this.#save({ nodes });
    this.#log.info({ node: nodeId, peerAddress: endpoints.peerAddress }, 'admitted a node');
    const { authority } = this.#links.identity;
    const admission: Admission = { nodeId, nodes, authority, origin, externalEtcdUrls: externalEtcd?.urls };
    return Buffer.from(JSON.stringify(admission));
  }

  async #check(): Promise<void> {
    if (this.roles[this.nodeId] === 'voter') this.#links.seat?.noticeLoss();
    const nodes = await this.#refresh().catch((error) => {
      // The last roster stands, but the seats may have passed to any of its nodes.
      this.#links.aimAt(this.#file.nodes);
      throw error;
    });
    await this.#voters?.tend(nodes, (roles) => this.#save({ roles }));
  }

  async #refresh(): Promise<RosterNode[]> {
    const nodes = await this.#roster.nodes();
    const isRemoved = !nodes.some(({ id }) => id === this.nodeId);
    this.#save({ nodes, ...(isRemoved && { stage: 'removed' }) });
    if (isRemoved) this.#removal.resolve();
    return nodes;
  }

  /** The file only spares the next start some waiting, so a full disk merely puts the write off. */
  #save(changes: Partial<ClusterFile>): void {
    this.#file = { ...this.#file, ...changes };
    if (this.#checks.isStopped || isDeepStrictEqual(this.#file, this.#savedFile)) return;
    try {
      writeClusterFile(this.#dataDir, this.#file);
      this.#savedFile = this.#file;
    } catch (error) {
      this.#log.warn({ reason: (error as Error).message }, "could not save the cluster's roster");
    }
  }
}
