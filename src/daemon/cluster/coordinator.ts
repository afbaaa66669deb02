import type { Logger } from 'pino';
import { type ClientsCertificate, clusterDirectory } from '../backbone/backbone.js';
import type { PeerNetwork } from '../peers/network.js';
import { loadAuthority } from '../tls/authority.js';
import type { Identity } from '../tls/identity.js';
import { finalError } from './cluster-file.js';
import type { EtcdAccess } from './etcd-access.js';
import { expiryOf } from './external-etcd.js';
import { ForkDetector } from './fork-detector.js';
import { Gossip, type Report } from './gossip.js';
import type { Seeds } from './joining/seeds.js';
import type { LocalView } from './local-view.js';
import { checkReleases, MixedReleases } from './releases.js';
import type { Profile, RosterNode } from './roster.js';
import { RosterStore, type StoredRoster } from './roster-store.js';
import { TrustEnforcer } from './trust/enforcer.js';
import { KeyRotation } from './trust/rotation.js';
import { Upkeep } from './upkeep.js';
import { Voters } from './voters/voters.js';
import { waitUntil } from './waiting.js';

export interface CoordinatorParts {
  readonly dataDir: string;
  readonly view: LocalView;
  readonly identity: Identity;
  readonly peers: PeerNetwork;
  readonly etcd: EtcdAccess;
  readonly seeds: Seeds | undefined;
  /** What the roster should say of this node now. */
  profile(): Profile;
  readonly certificate?: ClientsCertificate | undefined;
  readonly avoidsLeading?: boolean | undefined;
  readonly absenceMsMax?: number | undefined;
  readonly log: Logger;
}

/**
 * Keeps a node in step with the roster: its own entry there, the keys that it trusts and shows, and its part in etcd.
 * Each second it compares how things are with how they should be, so nothing depends on a step having been finished.
 */
export class Coordinator {
  readonly store: RosterStore;
  readonly gossip: Gossip;
  readonly rotation: KeyRotation;
  /** Absent when the operator runs etcd. */
  readonly voters: Voters | undefined;
  readonly #forks: ForkDetector;
  readonly #enforcer: TrustEnforcer;
  readonly #upkeep: Upkeep<'follow the roster' | 'gossip' | 'look for a fork' | 'reach etcd'>;
  readonly #stopping = new AbortController();

  constructor(private readonly parts: CoordinatorParts) {
    const { dataDir, view, identity, etcd, certificate, log } = parts;
    const { client, member } = etcd;
    const store = new RosterStore(client, view.file.origin.identity);
    const shared = { ...parts, store, signal: this.signal, hurry: () => this.#upkeep.hurry('follow the roster') };
    this.store = store;
    this.#upkeep = new Upkeep(log);
    this.#forks = new ForkDetector(view, identity, store, client, log);
    this.#enforcer = new TrustEnforcer({ ...shared, member });
    const gossip = new Gossip({ ...shared, forks: this.#forks, report: () => this.#report() });
    this.gossip = gossip;
    this.rotation = new KeyRotation({ ...shared, gossip, certificate, directory: clusterDirectory(dataDir) });
    const [readRoster, aimAt] = [() => this.readRoster(), (nodes: readonly RosterNode[]) => this.#aimAt(nodes)];
    this.voters = member && new Voters({ ...shared, gossip, client, member, readRoster, aimAt });
    view.on('roster', () => {
      if (!view.hasMajority) this.#aimAt(view.roster.nodes);
      this.#upkeep.hurry('follow the roster');
      this.#upkeep.hurry('gossip');
    });
  }

  /** Aborted when the node stops. */
  get signal(): AbortSignal {
    return this.#stopping.signal;
  }

  /** Resolves when the engine may use the journal. Throws if this directory may not run, or when `stop` is called. */
  async start(): Promise<void> {
    const { dataDir, view, etcd } = this.parts;
    // Before etcd runs, so that an old image of a disk is stopped before it can take a write.
    await this.gossip.round(true);
    if (view.finalStage) throw finalError(view.finalStage, view.nodeId, dataDir);
    this.#aimAt(view.roster.nodes);
    if (etcd.member) etcd.member.resume();
    else await etcd.checkExternalVersions();
    if (view.roster.serial === 0) await this.#upgrade();
    this.#upkeep.start('follow the roster', () => this.#followRoster());
    this.#upkeep.start('gossip', () => this.#exchangeNews());
    this.#upkeep.start('look for a fork', () => this.#forks.check());
    if (view.file.stage === 'admitted') await this.#finishJoining();
    this.#upkeep.start('reach etcd', async () => etcd.checkMembers());
    if (view.finalStage) throw finalError(view.finalStage, view.nodeId, dataDir);
  }

  async readRoster(): Promise<StoredRoster> {
    const { view } = this.parts;
    const known = view.roster.serial;
    const stored = await this.store.read();
    // Old versions of etcd can give a stale read, and a fork or a restored backup gives nothing else.
    if (stored.serial < known) throw new Error('etcd gave an older roster than this node has seen');
    view.adopt(stored);
    return stored;
  }

  stop(): void {
    this.#stopping.abort(new Error('the node is stopping'));
    this.#upkeep.stop();
  }

  async #followRoster(): Promise<void> {
    const { view, etcd } = this.parts;
    if (view.finalStage) return;
    if (view.file.roles[view.nodeId] === 'voter') etcd.member?.noticeLoss();
    const stored = await this.readRoster().catch(async (error) => {
      view.hasMajority = false;
      // The last roster stands, but any of its nodes may have become a voter.
      this.#aimAt(view.roster.nodes);
      await this.#enforcer.tend(undefined);
      throw error;
    });
    view.hasMajority = true;
    if (view.finalStage) return;
    await this.#publishProfile();
    await this.#enforcer.tend(stored);
    await this.voters?.tend();
    await this.rotation.tend(stored);
  }

  /** This is how a new address, zone, release or key becomes known. */
  async #publishProfile(): Promise<void> {
    const { view, profile } = this.parts;
    const updated = (node: RosterNode) =>
      node.id === view.nodeId && (node.applicant ?? view.applicant) === view.applicant
        ? { ...node, ...profile() }
        : node;
    if (!view.own || JSON.stringify(updated(view.own)) === JSON.stringify(view.own)) return;
    const published = await this.store.change((roster) => {
      roster.nodes = roster.nodes.map(updated);
    });
    view.adopt(published);
  }

  async #exchangeNews(): Promise<void> {
    const { view, seeds, profile, log } = this.parts;
    await this.gossip.round();
    if (view.hasMajority || view.others.some(({ id }) => this.gossip.reportOf(id)?.hasMajority)) return;
    await seeds?.findCluster(view, profile(), log);
  }

  /**
   * Waits for another node, so that a founder with seeds never serves alone, and then for the voters that this node's
   * arrival calls for, so that a cluster of three is safe once it has formed.
   */
  async #finishJoining(): Promise<void> {
    const { view } = this.parts;
    const hasCompany = async () => (await this.gossip.round(true)).length > 0 && view.hasMajority;
    const joining = async () => {
      await waitUntil(hasCompany, Number.POSITIVE_INFINITY, this.signal);
      await this.voters?.settled();
      // For the others' receipts, which only now cover the voters as they are.
      await this.gossip.round(true);
    };
    await Promise.race([joining(), view.ended]);
    if (!view.finalStage) view.save({ stage: 'member' });
  }

  /**
   * Nothing is written to a cluster of format 1 while one of its nodes runs the release that made it. Such a node opens
   * its peer port before it starts its etcd member, so any that is part of the majority is found.
   */
  async #upgrade(): Promise<void> {
    const { dataDir, view, log } = this.parts;
    const authority = loadAuthority(clusterDirectory(dataDir));
    const isUpgraded = async () => {
      try {
        view.adopt(await this.store.upgrade(authority, checkReleases));
        return true;
      } catch (error) {
        if (error instanceof MixedReleases) throw error;
        log.warn({ reason: (error as Error).message }, 'waiting for a majority of the nodes, to upgrade the cluster');
        return view.roster.serial > 0;
      }
    };
    await waitUntil(isUpgraded, Number.POSITIVE_INFINITY, this.signal);
  }

  #aimAt(nodes: readonly RosterNode[]): void {
    this.parts.etcd.aimAt(nodes.filter(({ id }) => !this.gossip.isForked(id)));
  }

  #report(): Report {
    const { view, etcd, certificate, avoidsLeading = false } = this.parts;
    const { externalEtcd } = view.file;
    const expiries = [certificate?.certificateExpiresAtMs, externalEtcd && expiryOf(externalEtcd)].flatMap(
      (ms) => ms ?? [],
    );
    return {
      enforcedSerial: this.#enforcer.enforcedSerial,
      hasMajority: view.hasMajority,
      isForked: view.finalStage === 'forked',
      avoidsLeading,
      member: etcd.member?.condition,
      memberFault: etcd.member?.fault,
      certificateExpiresAtMs: expiries.length > 0 ? Math.min(...expiries) : undefined,
      authorityGeneration: this.rotation.authorityGeneration,
    };
  }
}
