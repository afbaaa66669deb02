import { createHash, X509Certificate } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { replaceFile } from '../system/replace-file.js';
import { type Credential, createAuthority, createKey, issueNodeCertificate, NODE_SERVER_NAME } from './certificates.js';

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

/** A node's certificate. Every node holds the authority's key and signs its own at each start, so none is special. */
export interface Identity {
  readonly authority: Credential;
  /** For etcd. */
  readonly files: { readonly ca: string; readonly cert: string; readonly key: string };
  /** Options for either end of a connection. The chain ends in the authority, where a joining node looks for it. */
  readonly tls: Credential & { readonly ca: string; readonly servername: string };
}

export async function issueIdentity(directory: string, host: string): Promise<Identity> {
  const authority = loadAuthority(directory);
  const key = createKey();
  const cert = await issueNodeCertificate(authority, key, host);
  const files = { ca: join(directory, 'ca.crt'), cert: join(directory, 'node.crt'), key: join(directory, 'node.key') };
  replaceFile(files.key, key);
  replaceFile(files.cert, cert);
  return {
    authority,
    files,
    tls: { ca: authority.cert, cert: cert + authority.cert, key, servername: NODE_SERVER_NAME },
  };
}
