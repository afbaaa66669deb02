import { randomBytes } from 'node:crypto';
import { INVITATION_SECONDS_MAX } from '../backbone/backbone.js';

/** What a join token says. */
export interface Invitation {
  /** The peer address of the node that made it. */
  readonly sponsor: string;
  /** Whether nodes of this cluster run etcd, so that one which cannot learns it before the invitation is spent. */
  readonly runsEtcd: boolean;
  /** Names the cluster, by the fingerprint of its first certificate authority. */
  readonly authority: string;
  readonly secret: string;
}

/** The parts of fixed length come last, so that a token which was cut short is seen to be. */
const TOKEN = /^tesela1([mx])\.([\w-]{1,400})\.([\w-]{43})\.([\w-]{22})$/;

/** A token's age is judged with this tolerance, because nodes' clocks differ and are corrected. */
const CLOCK_SKEW_SECONDS_MAX = 24 * 60 * 60;

/** One that would outlast the longest was made, or is being read, by a clock that has jumped. */
export function isUnexpired({ expiresAtMs }: { readonly expiresAtMs: number }): boolean {
  const secondsLeft = (expiresAtMs - Date.now()) / 1000;
  return secondsLeft > 0 && secondsLeft <= INVITATION_SECONDS_MAX + CLOCK_SKEW_SECONDS_MAX;
}

export const createSecret = (): string => randomBytes(16).toString('base64url');

export const formatInvitation = ({ sponsor, runsEtcd, authority, secret }: Invitation): string =>
  [`tesela1${runsEtcd ? 'm' : 'x'}`, Buffer.from(sponsor).toString('base64url'), authority, secret].join('.');

/** Takes a token as people paste it: quoted, or wrapped over lines. */
export function parseInvitation(token: string): Invitation {
  const [, kind, sponsor, authority, secret] = TOKEN.exec(token.replace(/[\s'"`“”‘’]/g, '')) ?? [];
  if (!sponsor || !authority || !secret) {
    throw new Error('--join needs the whole token that `tesela node invite` printed. It begins with "tesela1".');
  }
  return { sponsor: Buffer.from(sponsor, 'base64url').toString(), runsEtcd: kind === 'm', authority, secret };
}
