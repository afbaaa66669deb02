import { X509Certificate } from 'node:crypto';
import type { NodeId } from '../../../engine/base/peers.js';
import type { JournalOrigin } from '../../etcd/journal.js';
import { isOtherRelease, MIXED_RELEASES } from '../../peers/dial.js';
import { askAsStranger } from '../../peers/stranger.js';
import type { Authority } from '../../tls/credential.js';
import type { Invitation } from '../invitation.js';
import type { Profile, Roster } from '../roster.js';
import { isCountersigned, prove } from './proof.js';

// The exchanges between a node that wants to get into a cluster and a node that may let it in.

export type Application =
  | { readonly kind: 'invited'; readonly fingerprint: string; readonly profile: Profile }
  /** From a node that has the cluster key and an empty directory. */
  | { readonly kind: 'seeded'; readonly profile: Profile }
  /** From a node that has the cluster key, and has been away so long that it knows no peer's address or key. */
  | { readonly kind: 'returning'; readonly cluster: string; readonly nodeId: NodeId; readonly profile: Profile };

/** Asks a seed how it stands. */
export interface Survey {
  readonly kind: 'survey';
}

export interface Admission {
  readonly nodeId: NodeId;
  readonly roster: Roster;
  readonly authority: Authority;
  readonly origin: JournalOrigin;
  readonly fingerprint: string;
  readonly externalEtcdUrls?: readonly string[] | undefined;
}

/** What a seed says of itself: that it belongs to a cluster, or what it would bring to a new one. */
export type SeedState =
  | { readonly isMember: true }
  | { readonly isMember: false; readonly hasData: boolean; readonly seeds: string[]; readonly profile: Profile };

/** A reply whose sender has proved that it knows the secret too. */
export interface Signed<Body> {
  readonly signature: string;
  readonly body: Body;
}

const ANSWER_DEADLINE_MS = 30_000;

/** Sends a request with the proof of a secret, and believes the reply only if it has the proof in return. */
export async function askWithSecret<Body>(
  address: string,
  secret: string,
  request: Application | Survey,
  deadlineMs = ANSWER_DEADLINE_MS,
): Promise<Body> {
  const visit = await askAsStranger<Signed<Body>>(
    address,
    (session) => ({ ...request, proof: prove(secret, session) }),
    deadlineMs,
  );
  if (isCountersigned(visit.reply?.signature, secret, visit)) return visit.reply.body;
  throw new Error(`The node at ${address} could not prove that it is of the cluster.`);
}

export async function applyByInvitation({ sponsor, secret, authority }: Invitation, profile: Profile) {
  try {
    return await askWithSecret<Admission>(sponsor, secret, { kind: 'invited', fingerprint: authority, profile });
  } catch (error) {
    if (isOtherRelease(error)) throw new Error(`The node at ${sponsor} runs another release. ${MIXED_RELEASES}`);
    const { code, message } = error as NodeJS.ErrnoException;
    if (!code && message !== 'no answer') throw error;
    throw new Error(
      `Cannot reach the inviting node at ${sponsor} (${code ?? message}). ` +
        'Check that it is running, and that this machine can reach that address.',
    );
  }
}

/** It comes from a stranger and goes into the roster, so only the expected fields are taken, each in its right form. */
export function readProfile(profile: Partial<Profile> | undefined): Profile {
  const malformed = () => new Error('The request to join is malformed.');
  const text = (value: unknown): string => {
    if (typeof value === 'string' && /^[!-~]+$/.test(value)) return value;
    throw malformed();
  };
  const url = (value: unknown): string => {
    if (URL.canParse(text(value))) return text(value);
    throw malformed();
  };
  const { applicant, peerAddress, etcd, certificates, keyGeneration, zone, version } = profile ?? {};
  if (!Array.isArray(certificates) || certificates.length === 0 || !Number.isInteger(keyGeneration)) throw malformed();
  return {
    peerAddress: text(peerAddress),
    etcd: etcd && { clientUrl: url(etcd.clientUrl), peerUrl: url(etcd.peerUrl) },
    applicant: text(applicant),
    certificates: certificates.map((cert) => new X509Certificate(cert).toString()),
    keyGeneration: keyGeneration as number,
    zone: zone && text(zone),
    version: version && text(version),
  };
}
