import type { Logger } from 'pino';
import { CommandError } from '../../../engine/base/errors.js';
import type { ClientsCertificate } from '../../backbone/backbone.js';
import { loadAuthority, saveAuthority, successorOf } from '../../tls/authority.js';
import type { Identity } from '../../tls/identity.js';
import type { Gossip } from '../gossip.js';
import type { LocalView } from '../local-view.js';
import type { RosterStore, StoredRoster } from '../roster-store.js';
import { waitUntil } from '../waiting.js';

const ROTATION_MS_MAX = 5 * 60_000;

interface RotationParts {
  readonly view: LocalView;
  readonly store: RosterStore;
  readonly identity: Identity;
  readonly gossip: Gossip;
  /** Where the authority's files are. */
  readonly directory: string;
  readonly certificate: ClientsCertificate | undefined;
  hurry(): void;
  readonly signal: AbortSignal;
  readonly log: Logger;
}

/**
 * Replaces every key in the cluster while it runs. Each step follows from the roster and the node's own files, so a
 * rotation carries on after any interruption:
 *
 * 1. The roster's generation of keys is raised.
 * 2. Each node makes a new key, and lists it in the roster beside the old one.
 * 3. When every node trusts both, it shows certificates from the new key, and lists that one alone.
 * 4. When no node trusts an old key, the authority for clients is replaced, and each node takes it from the roster.
 */
export class KeyRotation {
  /** Of the authority in this node's files, once it has been compared with the roster's. */
  authorityGeneration = 0;

  constructor(private readonly parts: RotationParts) {}

  /** Begins a rotation, or joins the one under way, and resolves with the new authority's certificate at its end. */
  async run(): Promise<string> {
    const { view, store, gossip, directory, signal } = this.parts;
    await gossip.round();
    const silent = view.others.filter(({ id }) => !gossip.reportOf(id)).map(({ id }) => id);
    if (silent.length > 0) {
      throw new CommandError(
        'IllegalOperation',
        `Every node takes part in a rotation, and ${silent.join(' and ')} cannot be reached. Start or remove what is down.`,
      );
    }
    const roster = await store.change((stored) => {
      stored.keyGeneration = stored.authorityGeneration + 1;
    });
    view.adopt(roster);
    const unfinished = () =>
      view.roster.nodes.filter(({ id }) => (gossip.reportOf(id)?.authorityGeneration ?? 0) < roster.keyGeneration);
    const isOver = () => gossip.round(true).then(() => unfinished().length === 0);
    if (await waitUntil(isOver, ROTATION_MS_MAX, signal)) return loadAuthority(directory).cert;
    throw new CommandError(
      'ExceededTimeLimit',
      'The rotation has not finished. It carries on by itself once every node is up; see `tesela status`.',
    );
  }

  /** Does this node's part, once. The caller keeps the node's entry in the roster in step with its keys. */
  async tend(stored: StoredRoster): Promise<void> {
    await this.#adoptAuthority(stored);
    await this.#replaceOwnKey(stored);
    await this.#replaceAuthority(stored);
  }

  async #replaceOwnKey(stored: StoredRoster): Promise<void> {
    const { view, identity, hurry, log } = this.parts;
    const { certificates, keyGeneration } = identity.published;
    if (keyGeneration >= stored.keyGeneration) return;
    if (!identity.hasNextKey) {
      await identity.createNextKey(stored.keyGeneration);
      return hurry();
    }
    const isListed = certificates.every((cert) => view.own?.certificates.includes(cert));
    if (!isListed || !(await this.#isEnforcedByAll(view.roster.serial))) return;
    await identity.switchToNextKey();
    log.info({ generation: identity.published.keyGeneration }, 'this node has a new key');
    hurry();
  }

  async #replaceAuthority({ nodes, serial, keyGeneration, authorityGeneration, authority }: StoredRoster) {
    const { store, hurry } = this.parts;
    if (authorityGeneration >= keyGeneration || nodes.some((node) => node.keyGeneration < keyGeneration)) return;
    if (!(await this.#isEnforcedByAll(serial))) return;
    const successor = await successorOf(authority);
    await store.change((roster) => {
      if (roster.authorityGeneration >= keyGeneration) return;
      roster.authority = successor;
      roster.authorityGeneration = keyGeneration;
    });
    hurry();
  }

  async #adoptAuthority({ authority, authorityGeneration }: StoredRoster): Promise<void> {
    const { directory, certificate, log } = this.parts;
    if (authorityGeneration <= this.authorityGeneration) return;
    if (loadAuthority(directory).cert !== authority.cert) {
      saveAuthority(directory, authority);
      await certificate?.renewCertificate();
      log.info("the cluster has a new authority; give its certificate to the cluster's clients");
    }
    this.authorityGeneration = authorityGeneration;
  }

  /** A node that is down is waited for, since it would otherwise come back to peers that it does not know. */
  async #isEnforcedByAll(serial: number): Promise<boolean> {
    const { view, gossip, hurry } = this.parts;
    const reports = await Promise.all(view.roster.nodes.map((node) => gossip.ask(node, false)));
    if (reports.every(Boolean)) hurry();
    return reports.every((report) => report !== undefined && report.enforcedSerial >= serial);
  }
}
