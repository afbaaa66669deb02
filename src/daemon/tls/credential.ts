import { createHash, X509Certificate } from 'node:crypto';

/** A certificate and its private key, in PEM. */
export interface Credential {
  readonly cert: string;
  readonly key: string;
}

/** Signs the certificates that nodes show to clients. It opens nothing between nodes. */
export interface Authority extends Credential {
  /** Its certificate as signed by the authority before it, with which clients that trust that one still connect. */
  readonly bridge?: string | undefined;
}

/** In every node's certificate, and what nodes expect of each other: the signature is what counts. */
export const NODE_SERVER_NAME = 'node.tesela.invalid';

export const fingerprintOf = (cert: string): string =>
  createHash('sha256').update(new X509Certificate(cert).raw).digest('base64url');
