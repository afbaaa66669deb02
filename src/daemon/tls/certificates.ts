import 'reflect-metadata';
import { createPrivateKey, createPublicKey, generateKeyPairSync, randomUUID, webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';

/** A certificate and its private key, in PEM. */
export interface Credential {
  readonly cert: string;
  readonly key: string;
}

/** In every node's certificate, and what nodes expect of each other: the authority's signature is what counts. */
export const NODE_SERVER_NAME = 'node.tesela.invalid';

const DAY_MS = 24 * 60 * 60_000;
/** etcd reads its authority once, at its start, so the authority is made to outlast the cluster. */
const AUTHORITY_LIFETIME_MS = 100 * 365 * DAY_MS;
const NODE_LIFETIME_MS = 90 * DAY_MS;
/** Certificates are dated back by this much, for machines whose clocks disagree. */
const CLOCK_SKEW_MS_MAX = 30 * DAY_MS;

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };

export const createKey = (): string =>
  generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ type: 'pkcs8', format: 'pem' }).toString();

export async function createAuthority(): Promise<Credential> {
  const key = createKey();
  const name = `CN=Tesela cluster ${randomUUID()}`;
  const cert = await sign({ name, key }, { name, key }, AUTHORITY_LIFETIME_MS, [
    new x509.BasicConstraintsExtension(true, 0, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
  ]);
  return { cert, key };
}

/** One certificate serves a node and its etcd member, as server and as client. */
export function issueNodeCertificate(authority: Credential, key: string, host: string): Promise<string> {
  const issuer = { name: new x509.X509Certificate(authority.cert).subject, key: authority.key };
  return sign({ name: 'CN=Tesela node', key }, issuer, NODE_LIFETIME_MS, [
    new x509.BasicConstraintsExtension(false, undefined, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
    new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth, x509.ExtendedKeyUsage.clientAuth]),
    new x509.SubjectAlternativeNameExtension([
      { type: 'dns', value: NODE_SERVER_NAME },
      // etcd members do check the host that they dialled.
      { type: isIP(host) ? 'ip' : 'dns', value: host },
    ]),
  ]);
}

interface Party {
  readonly name: string;
  readonly key: string;
}

async function sign(subject: Party, issuer: Party, lifetimeMs: number, extensions: x509.Extension[]): Promise<string> {
  const issuerKey = createPrivateKey(issuer.key).export({ type: 'pkcs8', format: 'der' });
  const certificate = await x509.X509CertificateGenerator.create({
    subject: subject.name,
    issuer: issuer.name,
    notBefore: new Date(Date.now() - CLOCK_SKEW_MS_MAX),
    notAfter: new Date(Date.now() + lifetimeMs),
    publicKey: createPublicKey(subject.key).export({ type: 'spki', format: 'der' }),
    signingKey: await webcrypto.subtle.importKey('pkcs8', issuerKey, ALGORITHM, false, ['sign']),
    signingAlgorithm: ALGORITHM,
    extensions,
  });
  return `${certificate.toString('pem')}\n`;
}
