import { createHash, X509Certificate } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Logger } from 'pino';
import { replaceFile } from '../system/replace-file.js';
import { type Credential, createAuthority, createKey, issueNodeCertificate, NODE_SERVER_NAME } from './certificates.js';

/** Far more often than a certificate expires, so that failing for weeks does no harm. */
const RENEWAL_INTERVAL_MS = 24 * 60 * 60_000;

/** What an invitation pins. */
export const fingerprintOf = (cert: string | Buffer): string =>
  createHash('sha256').update(new X509Certificate(cert).raw).digest('base64url');

export function saveAuthority(directory: string, { cert, key }: Credential): void {
  replaceFile(join(directory, 'ca.key'), key);
  replaceFile(join(directory, 'ca.crt'), cert);
}

export const loadAuthority = (directory: string): Credential => ({
  cert: readFileSync(join(directory, 'ca.crt'), 'utf8'),
  key: readFileSync(join(directory, 'ca.key'), 'utf8'),
});

/** Makes one if there is none. A single node that founds a cluster keeps its own, so its clients trust it still. */
export async function ownAuthority(directory: string): Promise<Credential> {
  if (!existsSync(join(directory, 'ca.crt'))) {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    saveAuthority(directory, await createAuthority());
  }
  return loadAuthority(directory);
}

/**
 * A node's certificate, issued at every start and renewed daily. Every node holds the authority's key and signs its
 * own, so no node is special, and one that was off for a year still comes back.
 */
export class Identity extends EventEmitter<{ renewed: [] }> {
  readonly authority: Credential;
  /** For etcd, which reads the certificate and key again for each connection. */
  readonly files: { readonly ca: string; readonly cert: string; readonly key: string };
  readonly #host: string;
  /** Kept across renewals, so that etcd never reads a certificate and a key that do not match. */
  readonly #key = createKey();
  #cert = '';
  #renewals: NodeJS.Timeout | undefined;

  private constructor(directory: string, host: string) {
    super();
    this.authority = loadAuthority(directory);
    this.files = { ca: join(directory, 'ca.crt'), cert: join(directory, 'node.crt'), key: join(directory, 'node.key') };
    this.#host = host;
  }

  static async open(directory: string, host: string, log: Logger): Promise<Identity> {
    const identity = new Identity(directory, host);
    replaceFile(identity.files.key, identity.#key);
    await identity.renew();
    identity.#renewals = setInterval(() => {
      identity.renew().catch((error) => log.error({ err: error }, "could not renew this node's certificate"));
    }, RENEWAL_INTERVAL_MS);
    return identity;
  }

  /** Options for either end of a connection. The chain ends in the authority, where a joining node looks for it. */
  get tls() {
    const ca = this.authority.cert;
    return { ca, cert: this.#cert + ca, key: this.#key, servername: NODE_SERVER_NAME };
  }

  /** Open connections carry on, and new ones use the new certificate. */
  async renew(): Promise<void> {
    const cert = await issueNodeCertificate(this.authority, this.#key, this.#host);
    replaceFile(this.files.cert, cert);
    this.#cert = cert;
    this.emit('renewed');
  }

  close(): void {
    clearInterval(this.#renewals);
  }
}
