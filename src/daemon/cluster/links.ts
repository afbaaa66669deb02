import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { NodeId } from '../../engine/cluster/peers.js';
import { EtcdClient } from '../etcd/client.js';
import type { EtcdExecutable } from '../etcd/executable.js';
import { Membership } from '../etcd/membership.js';
import { Supervisor } from '../etcd/supervisor.js';
import { requireSafeVersion } from '../etcd/version.js';
import { PeerNetwork } from '../peers/network.js';
import { Identity } from '../tls/identity.js';
import { type Addresses, etcdUrl } from './addresses.js';
import { clusterDirectory, etcdDirectory } from './cluster-file.js';
import { type ExternalEtcd, tlsSource } from './external-etcd.js';
import type { RosterNode } from './roster.js';

/** A joining member dies if it asks a voter that has yet to hear of it, so a few deaths are allowed. */
const EARLY_DEATHS_MAX = 4;
const MEMBER_START_DEADLINE_MS = 60_000;

export interface LinkSettings {
  readonly dataDir: string;
  readonly nodeId: NodeId;
  readonly addresses: Addresses;
  readonly nodes: readonly RosterNode[];
  readonly externalEtcd?: ExternalEtcd | undefined;
  readonly log: Logger;
}

/** A node's sockets to other machines, and the etcd member that it runs. */
export class Links {
  readonly identity: Identity;
  readonly peers: PeerNetwork;
  readonly etcd: EtcdClient;
  readonly membership: Membership;
  readonly #settings: LinkSettings;
  #supervisor: Supervisor | undefined;

  private constructor(settings: LinkSettings, identity: Identity, peers: PeerNetwork) {
    const { externalEtcd, nodes } = settings;
    this.#settings = settings;
    this.identity = identity;
    this.peers = peers;
    this.etcd = externalEtcd
      ? new EtcdClient(externalEtcd.urls, tlsSource(externalEtcd))
      : new EtcdClient([this.#ownUrl], () => identity.tls, this.#ownUrl);
    this.membership = new Membership(this.etcd);
    this.learn(nodes);
  }

  static async open(settings: LinkSettings): Promise<Links> {
    const { dataDir, addresses, log } = settings;
    const identity = await Identity.open(clusterDirectory(dataDir), addresses.advertisedHost, log);
    const links = new Links(settings, identity, new PeerNetwork(identity));
    await links.guard(() => links.peers.listen(addresses.listenHost, addresses.peerPort));
    return links;
  }

  get memberWasRemoved(): boolean {
    return this.#supervisor?.wasRemoved ?? false;
  }

  /** Closes everything if a step of the start fails, so that the process can end. */
  async guard<Result>(step: () => Promise<Result>): Promise<Result> {
    try {
      return await step();
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  /** Points the etcd client at the members of these nodes. */
  learn(nodes: readonly RosterNode[]): void {
    if (this.#settings.externalEtcd) return;
    const others = nodes.filter(({ id }) => id !== this.#settings.nodeId);
    this.etcd.setUrls([this.#ownUrl, ...others.flatMap(({ etcd }) => etcd?.clientUrl ?? [])]);
  }

  startMember(executable: EtcdExecutable, others: readonly string[] = []): void {
    const { dataDir, nodeId, addresses, log } = this.#settings;
    const settings = {
      name: nodeId,
      clientUrl: this.#ownUrl,
      peerUrl: etcdUrl(addresses.advertisedHost, addresses.etcdPeerPort),
      listenClientUrl: etcdUrl(addresses.listenHost, addresses.etcdPort),
      listenPeerUrl: etcdUrl(addresses.listenHost, addresses.etcdPeerPort),
      files: this.identity.files,
      others,
    };
    this.#supervisor = new Supervisor(executable, etcdDirectory(dataDir), settings, log);
  }

  /** A member answers only once it has reached a majority, so a plain restart does not wait for this. */
  async memberAnswers(): Promise<void> {
    const supervisor = this.#supervisor;
    const giveUpAt = performance.now() + MEMBER_START_DEADLINE_MS;
    while (supervisor && !(await this.etcd.home?.probe())) {
      if (supervisor.wasRemoved || supervisor.earlyDeaths >= EARLY_DEATHS_MAX || performance.now() > giveUpAt) {
        throw new Error(`This node's etcd member did not start: ${supervisor.complaint}`);
      }
      await sleep(50);
    }
  }

  /** Throws if a member of the operator's etcd that answers runs an unsafe version. */
  async checkExternalVersions(): Promise<void> {
    await this.etcd.survey();
    for (const { version, url } of this.etcd.connections) if (version) requireSafeVersion(version, url);
  }

  async close(): Promise<void> {
    this.identity.close();
    this.peers.close();
    this.etcd.close();
    await this.#supervisor?.stop();
  }

  get #ownUrl(): string {
    const { advertisedHost, etcdPort } = this.#settings.addresses;
    return etcdUrl(advertisedHost, etcdPort);
  }
}
