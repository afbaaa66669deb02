import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import type { NodeId, Peers } from '../../engine/cluster/peers.js';
import { Deferred } from '../../engine/deferred.js';
import { CommandError } from '../../engine/errors.js';
import type { Backbone } from '../backbone.js';
import { EtcdJournal } from '../etcd/journal.js';
import { formatAddress } from '../hosts.js';
import { fingerprintOf } from '../tls/identity.js';
import { type Admission, readApplication } from './admission.js';
import { type ClusterFile, writeClusterFile } from './cluster-file.js';
import { createSecret, formatToken, hashOf } from './invitation.js';
import type { Links } from './links.js';
import { Roster, type RosterNode } from './roster.js';

const ROSTER_CHECK_INTERVAL_MS = 1000;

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
  readonly #rosterChecks = setInterval(() => this.#checkRoster(), ROSTER_CHECK_INTERVAL_MS);
  #file: ClusterFile;
  #isChecking = false;

  constructor(dataDir: string, file: ClusterFile, links: Links, log: Logger) {
    this.#dataDir = dataDir;
    this.#file = file;
    this.#links = links;
    this.#log = log;
    this.#roster = new Roster(links.etcd, file.origin.identity, file.nodeId);
    this.nodeId = file.nodeId;
    this.advertisedHost = file.addresses.advertisedHost;
    this.peerAddress = formatAddress(this.advertisedHost, file.addresses.peerPort);
    this.journal = new EtcdJournal(links.etcd, file.origin, log);
    this.peers = links.peers;
    links.peers.serveJoins((request) => this.#admit(request));
  }

  get removed(): Promise<void> {
    return this.#removal.promise;
  }

  get nodeIds(): NodeId[] {
    return this.#file.nodes.map(({ id }) => id);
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
    if (leaving.etcd) await this.#links.membership.checkRemoval(leaving.etcd.peerUrl);
  }

  async remove(node: NodeId): Promise<void> {
    const leaving = (await this.#refresh()).find(({ id }) => id === node);
    if (leaving?.etcd) await this.#links.membership.remove(leaving.etcd.peerUrl);
    await this.#roster.remove(node);
    await this.#refresh();
  }

  async close(): Promise<void> {
    clearInterval(this.#rosterChecks);
    this.journal.close();
    await this.#links.membership.stepDown();
    await this.#links.close();
  }

  async #admit(request: Buffer): Promise<Buffer> {
    const { secret, applicant, endpoints } = readApplication(request);
    const { origin, externalEtcd } = this.#file;
    if (!endpoints.etcd === !externalEtcd) throw new Error('The token was altered. Copy it again.');
    const { nodeId, nodes } = await this.#roster.admit(hashOf(secret), applicant, endpoints);
    this.#remember(nodes);
    this.#log.info({ node: nodeId, peerAddress: endpoints.peerAddress }, 'admitted a node');
    const { authority } = this.#links.identity;
    const admission: Admission = { nodeId, nodes, authority, origin, externalEtcdUrls: externalEtcd?.urls };
    return Buffer.from(JSON.stringify(admission));
  }

  async #checkRoster(): Promise<void> {
    if (this.#links.memberWasRemoved) this.#leave();
    if (this.#isChecking) return;
    this.#isChecking = true;
    // During an outage the last roster stands.
    await this.#refresh().catch(() => {});
    this.#isChecking = false;
  }

  async #refresh(): Promise<RosterNode[]> {
    const nodes = await this.#roster.nodes();
    this.#remember(nodes);
    if (!nodes.some(({ id }) => id === this.nodeId)) this.#leave();
    return nodes;
  }

  #remember(nodes: RosterNode[]): void {
    if (isDeepStrictEqual(nodes, this.#file.nodes)) return;
    this.#links.learn(nodes);
    this.#save({ nodes });
  }

  #leave(): void {
    if (this.#file.stage !== 'removed') this.#save({ stage: 'removed' });
    this.#removal.resolve();
  }

  #save(changes: Partial<ClusterFile>): void {
    this.#file = { ...this.#file, ...changes };
    writeClusterFile(this.#dataDir, this.#file);
  }
}
