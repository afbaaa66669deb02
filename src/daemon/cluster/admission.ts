import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import type { NodeId } from '../../engine/base/peers.js';
import type { JournalOrigin } from '../etcd/journal.js';
import { Caller } from '../peers/calls.js';
import { dial, PROTOCOLS } from '../peers/dial.js';
import type { Credential } from '../tls/certificates.js';
import { fingerprintOf } from '../tls/identity.js';
import type { Invitation } from './invitation.js';
import type { Endpoints, RosterNode } from './roster.js';

// The one exchange between a node that wants to join and the node that invited it.

export interface Application {
  readonly secret: string;
  readonly applicant: string;
  readonly endpoints: Endpoints;
}

export interface Admission {
  readonly nodeId: NodeId;
  readonly nodes: RosterNode[];
  readonly authority: Credential;
  readonly origin: JournalOrigin;
  readonly externalEtcdUrls?: readonly string[] | undefined;
}

const ANSWER_DEADLINE_MS = 30_000;

/** The secret is sent only to a node whose certificate the pinned authority signed. */
export async function applyToJoin(invitation: Invitation, application: Application): Promise<Admission> {
  const socket = dial(invitation.sponsor, PROTOCOLS.join, { ca: await fetchAuthority(invitation) });
  socket.setTimeout(ANSWER_DEADLINE_MS, () => socket.destroy(new Error('no answer')));
  const caller = new Caller(socket, invitation.sponsor);
  try {
    return JSON.parse((await caller.call(Buffer.from(JSON.stringify(application)))).toString());
  } finally {
    caller.close();
  }
}

/** The request comes from a stranger, so only the expected fields are taken from it. */
export function readApplication(request: Buffer): Application {
  const text = (value: unknown): string => {
    if (typeof value === 'string' && /^[!-~]+$/.test(value)) return value;
    throw new Error('The request to join is malformed.');
  };
  const { secret, applicant, endpoints } = JSON.parse(request.toString()) ?? {};
  const etcd = endpoints?.etcd && { clientUrl: text(endpoints.etcd.clientUrl), peerUrl: text(endpoints.etcd.peerUrl) };
  return {
    secret: text(secret),
    applicant: text(applicant),
    endpoints: { peerAddress: text(endpoints?.peerAddress), etcd },
  };
}

/** A token has room for the authority's fingerprint only. This connection fetches the rest, and says nothing. */
async function fetchAuthority({ sponsor, authority }: Invitation): Promise<string> {
  const socket = dial(sponsor, PROTOCOLS.join, { rejectUnauthorized: false });
  try {
    await once(socket, 'secureConnect').catch((error) => {
      throw new Error(
        `Cannot reach the inviting node at ${sponsor} (${error.code ?? error.message}). ` +
          'Check that it is running, and that this machine can reach that address.',
      );
    });
    const issuer = socket.getPeerCertificate(true).issuerCertificate?.raw;
    if (issuer && fingerprintOf(issuer) === authority) return new X509Certificate(issuer).toString();
    throw new Error(`The node at ${sponsor} is not of the cluster that made this invitation: its authority differs.`);
  } finally {
    socket.destroy();
  }
}
