import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { createSecureContext } from 'node:tls';
import type { EtcdTls } from '../etcd/connection.js';
import { hostOf, isLoopback } from '../system/hosts.js';

/** An etcd that the operator runs, and the paths of the PEM files that open it. */
export interface ExternalEtcd {
  readonly urls: readonly string[];
  readonly ca?: string | undefined;
  readonly cert?: string | undefined;
  readonly key?: string | undefined;
}

export type ExternalEtcdFlags = { readonly [Name in keyof ExternalEtcd]?: ExternalEtcd[Name] | undefined };

/** Flags replace what is remembered. Throws unless the traffic will be under mutual TLS, or stay on this machine. */
export function chooseExternalEtcd(flags: ExternalEtcdFlags, last: ExternalEtcdFlags = {}): ExternalEtcd {
  const pathOf = (name: 'ca' | 'cert' | 'key') => (flags[name] ? resolve(flags[name]) : last[name]);
  const urls = (flags.urls ?? last.urls ?? []).map(normalize);
  if (urls.length === 0) throw new Error('--etcd needs the URL of each member, such as https://10.0.0.1:2379.');
  const etcd = { urls: [...new Set(urls)], ca: pathOf('ca'), cert: pathOf('cert'), key: pathOf('key') };
  if (urls.some((url) => url.startsWith('https:')) && !(etcd.cert && etcd.key)) {
    throw new Error("This cluster's etcd is reached under mutual TLS. Give --etcd-cert, --etcd-key and --etcd-ca.");
  }
  try {
    const { ca, cert, key } = readTls(etcd);
    createSecureContext({ ca, cert, key });
  } catch (error) {
    throw new Error(`Cannot use --etcd-ca, --etcd-cert and --etcd-key: ${(error as Error).message}`);
  }
  return etcd;
}

/** Reads the files again for each connection, so that they can be replaced while the node runs. */
export function tlsSource(etcd: ExternalEtcd): () => EtcdTls {
  let lastUsable = readTls(etcd);
  return () => {
    try {
      const tls = readTls(etcd);
      createSecureContext(tls);
      lastUsable = tls;
    } catch {
      // Caught halfway through their replacement. The next connection looks again.
    }
    return lastUsable;
  };
}

/** When the client certificate expires, if there is one and it can be read. */
export function expiryOf({ cert }: ExternalEtcd): number | undefined {
  try {
    return cert === undefined ? undefined : Date.parse(new X509Certificate(readFileSync(cert)).validTo);
  } catch {
    // Caught halfway through its replacement.
    return undefined;
  }
}

function readTls({ ca, cert, key }: ExternalEtcd): EtcdTls {
  const read = (path: string | undefined) => path && readFileSync(path, 'utf8');
  return { ca: read(ca), cert: read(cert), key: read(key) };
}

function normalize(text: string): string {
  const url = URL.parse(text);
  if (!url?.port || !['http:', 'https:'].includes(url.protocol)) {
    throw new Error(`--etcd takes URLs such as https://10.0.0.1:2379, not ${JSON.stringify(text)}.`);
  }
  if (url.protocol === 'http:' && !isLoopback(hostOf(url))) {
    throw new Error(`${url.origin} would carry every write across the network unencrypted. Use https.`);
  }
  return url.origin;
}
