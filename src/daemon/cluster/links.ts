import type { Logger } from 'pino';
import type { NodeId } from '../../engine/base/peers.js';
import { EtcdClient } from '../etcd/client.js';
import type { EtcdExecutable } from '../etcd/executable.js';
import { Supervisor } from '../etcd/supervisor.js';
import { requireSafeVersion } from '../etcd/version.js';
import { PeerNetwork } from '../peers/network.js';
import { type Identity, issueIdentity } from '../tls/identity.js';
import { type Addresses, etcdUrl } from './addresses.js';
import { clusterDirectory, etcdDirectory } from './cluster-file.js';
import { type ExternalEtcd, tlsSource } from './external-etcd.js';
import { endpointsOf, type RosterNode } from './roster.js';
import { Seat } from './voters/seat.js';

export interface LinkSettings {
  readonly dataDir: string;
  readonly nodeId: NodeId;
  readonly addresses: Addresses;
  readonly nodes: readonly RosterNode[];
  /** A cluster has one or the other. */
  readonly executable?: EtcdExecutable | undefined;
  readonly externalEtcd?: ExternalEtcd | undefined;
  readonly avoidsLeading?: boolean | undefined;
  readonly log: Logger;
}

/** A node's sockets to other machines, and the etcd member that it may run. */
export class Links {
  readonly identity: Identity;
  readonly peers: PeerNetwork;
  readonly etcd: EtcdClient;
  /** Absent when the operator runs etcd. */
  readonly seat: Seat | undefined;
  readonly #settings: LinkSettings;
  readonly #supervisor: Supervisor | undefined;

  private constructor(settings: LinkSettings, identity: Identity, peers: PeerNetwork) {
    const { executable, externalEtcd, nodeId, addresses, nodes, avoidsLeading = false, log } = settings;
    this.#settings = settings;
    this.identity = identity;
    this.peers = peers;
    this.etcd = externalEtcd
      ? new EtcdClient(externalEtcd.urls, tlsSource(externalEtcd))
      : new EtcdClient([this.#ownUrl], () => identity.tls, this.#ownUrl);
    this.#supervisor = executable && this.#supervise(executable);
    const node = { id: nodeId, ...endpointsOf(addresses, true) };
    this.seat = this.#supervisor && new Seat(node, avoidsLeading, this.#supervisor, this.etcd, log);
    this.aimAt(nodes);
  }

  static async open(settings: LinkSettings): Promise<Links> {
    const { dataDir, addresses } = settings;
    const identity = await issueIdentity(clusterDirectory(dataDir), addresses.advertisedHost);
    const links = new Links(settings, identity, new PeerNetwork(identity));
    await guard(links, () => links.peers.listen(addresses.listenHost, addresses.peerPort));
    return links;
  }

  /** Points the etcd client at the nodes that have members, or may have. */
  aimAt(nodes: readonly RosterNode[]): void {
    const { externalEtcd, nodeId } = this.#settings;
    if (externalEtcd || nodes.length === 0) return;
    const own = nodes.some(({ id }) => id === nodeId) ? [this.#ownUrl] : [];
    this.etcd.setUrls([...own, ...nodes.flatMap(({ id, etcd }) => (etcd && id !== nodeId ? etcd.clientUrl : []))]);
  }

  /** Throws if a member of the operator's etcd that answers runs an unsafe version. */
  async checkExternalVersions(): Promise<void> {
    await this.etcd.survey();
    for (const { version, url } of this.etcd.connections) if (version) requireSafeVersion(version, url);
  }

  async close(): Promise<void> {
    this.peers.close();
    this.etcd.close();
    await this.#supervisor?.close();
  }

  #supervise(executable: EtcdExecutable): Supervisor {
    const { dataDir, nodeId, addresses, log } = this.#settings;
    const settings = {
      name: nodeId,
      clientUrl: this.#ownUrl,
      peerUrl: etcdUrl(addresses.advertisedHost, addresses.etcdPeerPort),
      listenClientUrl: etcdUrl(addresses.listenHost, addresses.etcdPort),
      listenPeerUrl: etcdUrl(addresses.listenHost, addresses.etcdPeerPort),
      files: this.identity.files,
    };
    return new Supervisor(executable, etcdDirectory(dataDir), settings, log);
  }

  get #ownUrl(): string {
    const { advertisedHost, etcdPort } = this.#settings.addresses;
    return etcdUrl(advertisedHost, etcdPort);
  }
}

/** Closes what is open if a step of the start fails, so that the process can end. */
export async function guard<Result>(opened: { close(): Promise<void> }, step: () => Promise<Result>): Promise<Result> {
  try {
    return await step();
  } catch (error) {
    await opened.close();
    throw error;
  }
}
