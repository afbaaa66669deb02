import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { replaceFile } from '../system/replace-file.js';
import type { Authority } from './credential.js';

// The files of the authority that clients trust. `ca.key` has the key and then the certificates, so that one write
// replaces them all. `ca.crt` is a copy of the certificate, to be handed to clients.

const PEM_BLOCK = /-----BEGIN.*?-----END[^\n]*\n/gs;

/** X.509 is slow to load, and most single nodes never need it. */
const certificates = () => import('./certificates.js');

export const authorityPath = (directory: string): string => join(directory, 'ca.crt');
const keyPath = (directory: string) => join(directory, 'ca.key');

export const hasAuthority = (directory: string): boolean => existsSync(authorityPath(directory));

export function saveAuthority(directory: string, { key, cert, bridge = '' }: Authority): void {
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  replaceFile(keyPath(directory), key + cert + bridge);
  replaceFile(authorityPath(directory), cert);
}

export function loadAuthority(directory: string): Authority {
  const copy = readFileSync(authorityPath(directory), 'utf8');
  // In format 1 the file has the key alone.
  const [key = '', cert = copy, bridge] = readFileSync(keyPath(directory), 'utf8').match(PEM_BLOCK) ?? [];
  return { key, cert, bridge };
}

/** Makes one if there is none. A single node that founds a cluster keeps its own, so its clients trust it still. */
export async function ownAuthority(directory: string): Promise<Authority> {
  if (!hasAuthority(directory)) saveAuthority(directory, await (await certificates()).createAuthority());
  const authority = loadAuthority(directory);
  // A crash may have come between the two writes of a rotation.
  if (authority.cert !== readFileSync(authorityPath(directory), 'utf8')) saveAuthority(directory, authority);
  return authority;
}

export const successorOf = async (authority: Authority): Promise<Authority> =>
  (await certificates()).createSuccessor(authority);
