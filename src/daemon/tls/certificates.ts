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
  return sign({ name: 'CN=Tesela node', key }, issuerOf(authority), NODE_LIFETIME_MS, [
    ...leafExtensions(x509.ExtendedKeyUsage.serverAuth, x509.ExtendedKeyUsage.clientAuth),
    // etcd members do check the host that they dialled.
    new x509.SubjectAlternativeNameExtension([NODE_SERVER_NAME, host].map(alternativeName)),
  ]);
}

/** For clients. It is no good as a client's certificate, so it opens neither the peer port nor etcd. */
export function issueServerCertificate(authority: Credential, key: string, hosts: readonly string[]): Promise<string> {
  return sign({ name: 'CN=Tesela', key }, issuerOf(authority), NODE_LIFETIME_MS, [
    ...leafExtensions(x509.ExtendedKeyUsage.serverAuth),
    new x509.SubjectAlternativeNameExtension(hosts.map(alternativeName)),
  ]);
}

const issuerOf = ({ cert, key }: Credential): Party => ({ name: new x509.X509Certificate(cert).subject, key });

const alternativeName = (value: string): x509.JsonGeneralName => ({ type: isIP(value) ? 'ip' : 'dns', value });

const leafExtensions = (...usages: x509.ExtendedKeyUsage[]) => [
  new x509.BasicConstraintsExtension(false, undefined, true),
  new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
  new x509.ExtendedKeyUsageExtension(usages),
];

const publicKeyOf = ({ key }: Party) => createPublicKey(key).export({ type: 'spki', format: 'der' });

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
    publicKey: publicKeyOf(subject),
    signingKey: await webcrypto.subtle.importKey('pkcs8', issuerKey, ALGORITHM, false, ['sign']),
    signingAlgorithm: ALGORITHM,
    // Strict clients, such as Python's since 3.13, refuse a chain without the identifiers of its keys.
    extensions: [
      ...extensions,
      await x509.SubjectKeyIdentifierExtension.create(publicKeyOf(subject)),
      await x509.AuthorityKeyIdentifierExtension.create(publicKeyOf(issuer)),
    ],
  });
  return `${certificate.toString('pem')}\n`;
}
