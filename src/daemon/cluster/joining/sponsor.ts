import type { Logger } from 'pino';
import { CommandError } from '../../../engine/base/errors.js';
import type { NodeId } from '../../../engine/base/peers.js';
import type { Session } from '../../peers/stranger.js';
import type { Gossip } from '../gossip.js';
import { createSecret, formatInvitation, isUnexpired } from '../invitation.js';
import type { LocalView } from '../local-view.js';
import type { Endpoints, Profile, Roster, RosterNode } from '../roster.js';
import { type RosterStore, rosterOf, type StoredRoster } from '../roster-store.js';
import type { Admission, Application, SeedState, Signed, Survey } from './application.js';
import { readProfile } from './application.js';
import { countersign, verifierOf } from './proof.js';
import type { Seeds } from './seeds.js';

const OPEN_INVITATIONS_MAX = 1000;

export type ProvenRequest = (Application | Survey) & { readonly proof: unknown };

interface SponsorParts {
  readonly view: LocalView;
  readonly store: RosterStore;
  readonly gossip: Gossip;
  readonly seeds: Seeds | undefined;
  readonly peerAddress: string;
  readonly log: Logger;
}

const refusal = (problem: string) => new Error(`${problem}. Get another with \`tesela node invite\`.`);

const addressesOf = ({ peerAddress, etcd }: Endpoints): string[] =>
  [peerAddress, ...Object.values(etcd ?? {})].map((url) => url.replace('https://', ''));

/** Lets nodes into the cluster: those that it has invited, and those that have the cluster key. */
export class Sponsor {
  constructor(private readonly parts: SponsorParts) {}

  async invite(expiresInSeconds: number): Promise<{ token: string; expiresAt: Date }> {
    const { view, store, peerAddress } = this.parts;
    const secret = createSecret();
    const invitation = { verifier: verifierOf(secret), expiresAtMs: Date.now() + 1000 * expiresInSeconds };
    await store.change((roster) => {
      const open = roster.invitations.filter((other) => other.verifier !== invitation.verifier && isUnexpired(other));
      if (open.length >= OPEN_INVITATIONS_MAX) {
        throw new CommandError('IllegalOperation', `${open.length} invitations have yet to expire; wait until some do`);
      }
      roster.invitations = [...open, invitation];
    });
    const { externalEtcd, fingerprint } = view.file;
    const token = formatInvitation({ sponsor: peerAddress, runsEtcd: !externalEtcd, authority: fingerprint, secret });
    return { token, expiresAt: new Date(invitation.expiresAtMs) };
  }

  async answer(request: ProvenRequest, session: Session): Promise<Signed<Admission | Roster | SeedState>> {
    const { view, seeds } = this.parts;
    const proof = `${request.proof}`;
    if (request.kind === 'invited') {
      if (request.fingerprint !== view.file.fingerprint) {
        throw new Error('That node is not of the cluster that made this invitation: its authority differs.');
      }
      return this.#admitInvited(this.#read(request.profile), proof, session);
    }
    if (!seeds) throw new Error('that node belongs to a cluster, but was not started with --cluster-key-file');
    const signature = seeds.countersign(proof, session);
    switch (request.kind) {
      case 'survey':
        return { signature, body: { isMember: true } };
      case 'seeded':
        return { signature, body: await this.#admitSeeded(this.#read(request.profile)) };
      case 'returning':
        if (request.cluster !== view.file.origin.identity) throw new Error('that node is of another cluster');
        return { signature, body: await this.#readmit(request.nodeId, this.#read(request.profile)) };
      default:
        throw new Error('The request to join is malformed.');
    }
  }

  /** Spends the invitation. Only the same directory can present it again, and is given the same id. */
  async #admitInvited(profile: Profile, proof: string, session: Session): Promise<Signed<Admission>> {
    let signature = '';
    const admitted = await this.parts.store.change((roster) => {
      const invitation = roster.invitations.find(({ verifier }) => countersign(proof, verifier, session));
      const known = roster.nodes.find(({ applicant }) => applicant === profile.applicant);
      if (!invitation) throw refusal('The invitation has expired, or never existed');
      if (invitation.usedBy !== undefined && invitation.usedBy !== known?.id) {
        throw refusal(`The invitation was already used, by ${invitation.usedBy}`);
      }
      if (!isUnexpired(invitation)) {
        throw refusal(
          `The invitation has expired by the inviting node's clock, which says ${new Date().toISOString()}`,
        );
      }
      invitation.usedBy = enter(roster, profile, known);
      signature = countersign(proof, invitation.verifier, session) as string;
    });
    return { signature, body: this.#admissionOf(admitted, profile) };
  }

  /** An empty directory at the address of a node that no longer answers there is that node, which has lost its disk. */
  async #admitSeeded(profile: Profile): Promise<Admission> {
    const { store, gossip, log } = this.parts;
    const admitted = await store.change(async (roster) => {
      const known = roster.nodes.find(({ applicant }) => applicant === profile.applicant);
      const former = roster.nodes.find(({ peerAddress }) => peerAddress === profile.peerAddress);
      const isReplacement = !known && former !== undefined && !(await gossip.ask(former, false));
      if (isReplacement && former.isLeaving) throw new Error(`${former.id} is being removed from that address`);
      if (isReplacement) log.warn({ node: former.id }, 'a node has come back with an empty disk, and takes its place');
      enter(roster, profile, isReplacement ? former : known);
    });
    return this.#admissionOf(admitted, profile);
  }

  /** The roster is changed only if the node's key is unknown, so that this helps a cluster with no majority too. */
  async #readmit(id: NodeId, profile: Profile): Promise<Roster> {
    const { view, store } = this.parts;
    const isUnknown = (node: RosterNode) =>
      node.id === id &&
      node.applicant === profile.applicant &&
      !node.certificates.includes(`${profile.certificates[0]}`);
    if (view.roster.nodes.some(isUnknown)) {
      const readmitted = await store.change((roster) => {
        roster.nodes = roster.nodes.map((node) => (isUnknown(node) ? { ...node, ...profile } : node));
      });
      view.adopt(readmitted);
    }
    return view.roster;
  }

  #read(claimed: Profile): Profile {
    const profile = readProfile(claimed);
    if (Boolean(profile.etcd) !== Boolean(this.parts.view.file.externalEtcd)) return profile;
    throw new Error('That node and this cluster disagree on who runs etcd. Check --etcd, or copy the token again.');
  }

  #admissionOf(roster: StoredRoster, { applicant, peerAddress }: Profile): Admission {
    const { view, log } = this.parts;
    const { id: nodeId } = roster.nodes.find((node) => node.applicant === applicant) as RosterNode;
    view.adopt(roster);
    log.info({ node: nodeId, peerAddress }, 'admitted a node');
    const { origin, fingerprint, externalEtcd } = view.file;
    const { authority } = roster;
    return { nodeId, roster: rosterOf(roster), authority, origin, fingerprint, externalEtcdUrls: externalEtcd?.urls };
  }
}

/** Lists the node in the roster, in the place of an earlier entry if it has one, and returns its id. */
function enter(roster: StoredRoster, profile: Profile, earlier: RosterNode | undefined): NodeId {
  for (const address of addressesOf(profile)) {
    const owner = roster.nodes.find((node) => node !== earlier && addressesOf(node).includes(address))?.id;
    if (owner) throw new Error(`${address} belongs to ${owner}. To replace it, run \`tesela node remove ${owner}\`.`);
  }
  const entry = { id: earlier?.id ?? `n${roster.nextNumber++}`, ...profile, keyGeneration: roster.keyGeneration };
  roster.nodes = earlier ? roster.nodes.map((node) => (node === earlier ? entry : node)) : [...roster.nodes, entry];
  return entry.id;
}
