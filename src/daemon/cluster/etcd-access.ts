import type { Logger } from 'pino';
import type { NodeId } from '../../engine/base/peers.js';
import { EtcdClient } from '../etcd/client.js';
import type { EtcdExecutable } from '../etcd/executable.js';
import { handOver } from '../etcd/membership.js';
import { Supervisor } from '../etcd/supervisor.js';
import { requireSafeVersion } from '../etcd/version.js';
import type { Identity } from '../tls/identity.js';
import { type Addresses, etcdUrl } from './addresses.js';
import { etcdDirectory } from './cluster-file.js';
import { type ExternalEtcd, tlsSource } from './external-etcd.js';
import { LocalMember } from './local-member.js';
import { endpointsOf, type RosterNode } from './roster.js';

export interface EtcdSettings {
  readonly dataDir: string;
  readonly nodeId: NodeId;
  readonly addresses: Addresses;
  readonly identity: Identity;
  /** A cluster has either an etcd that its nodes run from this executable, or an external one. */
  readonly executable?: EtcdExecutable | undefined;
  readonly externalEtcd?: ExternalEtcd | undefined;
  readonly log: Logger;
}

/** A node's client of etcd, and the etcd member that it may run. */
export class EtcdAccess {
  readonly client: EtcdClient;
  /** Absent when the operator runs etcd. */
  readonly member: LocalMember | undefined;

  constructor(private readonly settings: EtcdSettings) {
    const { executable, externalEtcd, nodeId, addresses, identity, log } = settings;
    this.client = externalEtcd
      ? new EtcdClient(externalEtcd.urls, tlsSource(externalEtcd))
      : new EtcdClient([this.#ownUrl], () => identity.tls, this.#ownUrl);
    if (!executable) return;
    const node = { id: nodeId, ...endpointsOf(addresses, true) };
    this.member = new LocalMember(node, this.#supervise(executable), this.client, log);
    // An open connection would otherwise keep the certificate that it first showed.
    identity.on('change', () => {
      for (const connection of this.client.connections) connection.hangUp();
    });
  }

  /** Points the client at the nodes that have members, or may have. */
  aimAt(nodes: readonly RosterNode[]): void {
    const { externalEtcd, nodeId } = this.settings;
    if (externalEtcd || nodes.length === 0) return;
    const own = nodes.some(({ id }) => id === nodeId) ? [this.#ownUrl] : [];
    const others = nodes.flatMap(({ id, etcd }) => (etcd && id !== nodeId ? etcd.clientUrl : []));
    this.client.setUrls([...new Set([...own, ...others])]);
  }

  /** Throws, with the cause, if a member did not answer when it was last asked. */
  checkMembers(): void {
    const silent = this.client.connections.find(({ failure }) => failure !== undefined);
    if (silent) throw new Error(`etcd's member at ${silent.url} does not answer (${silent.failure})`);
  }

  /** Throws if a member of the operator's etcd that answers runs an unsafe version. */
  async checkExternalVersions(): Promise<void> {
    await this.client.survey();
    for (const { version, url } of this.client.connections) if (version) requireSafeVersion(version, url);
  }

  async close(): Promise<void> {
    const { home, connections, closed } = this.client;
    if (home && !closed) await handOver(home, connections, this.settings.log);
    this.client.close();
    await this.member?.close();
  }

  #supervise(executable: EtcdExecutable): Supervisor {
    const { dataDir, nodeId, addresses, identity, log } = this.settings;
    const settings = {
      name: nodeId,
      clientUrl: this.#ownUrl,
      peerUrl: etcdUrl(addresses.advertisedHost, addresses.etcdPeerPort),
      listenClientUrl: etcdUrl(addresses.listenHost, addresses.etcdPort),
      listenPeerUrl: etcdUrl(addresses.listenHost, addresses.etcdPeerPort),
      files: identity.files,
    };
    return new Supervisor(executable, etcdDirectory(dataDir), settings, log);
  }

  get #ownUrl(): string {
    const { advertisedHost, etcdPort } = this.settings.addresses;
    return etcdUrl(advertisedHost, etcdPort);
  }
}
