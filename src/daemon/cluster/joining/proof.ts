import { createHash, createHmac, timingSafeEqual } from 'node:crypto';
import type { Session } from '../../peers/stranger.js';

// How two nodes that do not know each other's certificates prove that both know a secret: an invitation's, or the
// cluster key. It is SCRAM's exchange (RFC 5802), bound to the TLS session. The sponsor needs only a verifier, from
// which no proof can be made, so etcd's files give away no invitation.

const hash = (data: Buffer | string) => createHash('sha256').update(data).digest();
const mac = (key: Buffer, role: string, { binding }: Session) =>
  createHmac('sha256', key).update(role).update(binding).digest();
const xor = (a: Buffer, b: Buffer) => Buffer.from(a.map((byte, at) => byte ^ (b[at] ?? 0)));

export const verifierOf = (secret: string): string => hash(hash(secret)).toString('base64url');

/** The applicant's proof. */
export const prove = (secret: string, session: Session): string =>
  xor(hash(secret), mac(hash(hash(secret)), 'applicant', session)).toString('base64url');

/** The sponsor's proof in return, if the applicant's is right. */
export function countersign(proof: string, verifier: string, session: Session): string | undefined {
  const stored = Buffer.from(verifier, 'base64url');
  const key = xor(mac(stored, 'applicant', session), Buffer.from(proof, 'base64url'));
  return timingSafeEqual(hash(key), stored) ? mac(key, 'sponsor', session).toString('base64url') : undefined;
}

export const isCountersigned = (signature: unknown, secret: string, session: Session): boolean =>
  signature === mac(hash(secret), 'sponsor', session).toString('base64url');
