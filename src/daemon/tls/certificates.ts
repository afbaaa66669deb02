import 'reflect-metadata';
import { createPrivateKey, createPublicKey, generateKeyPairSync, randomUUID, webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';
import { type Authority, type Credential, NODE_SERVER_NAME } from './credential.js';

interface Validity {
  readonly notBefore: Date;
  readonly notAfter: Date;
}

/**
 * For authorities, and between nodes, so that no clock can split a cluster. Trust in a node ends when the roster drops
 * its key, and not on a date. The end is RFC 5280's date for "never".
 */
const ALWAYS: Validity = { notBefore: new Date('1970-01-01T00:00:00Z'), notAfter: new Date('9999-12-31T23:59:59Z') };
/** Either side of now, for clients' sake: Apple's systems refuse a server's certificate that spans over 825 days. */
const SERVER_MARGIN_MS = 400 * 24 * 60 * 60_000;

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };

export const createKey = (): string =>
  generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ type: 'pkcs8', format: 'pem' }).toString();

/** The authority that clients trust. */
export const createAuthority = (): Promise<Authority> => createIssuer(`CN=Tesela cluster ${randomUUID()}`);

/** The key with which one node signs its own certificates, and by which the other nodes know it. */
export const createNodeIssuer = (): Promise<Credential> => createIssuer(`CN=Tesela node ${randomUUID()}`);

/**
 * A new authority, with a second certificate for it that the old one has signed. It keeps the name, because RFC 5280
 * counts such a certificate as a change of key, which is allowed even under an authority that may have no subordinates.
 */
export async function createSuccessor(authority: Credential): Promise<Authority> {
  const issuer = issuerOf(authority);
  const successor = await createIssuer(issuer.name);
  return { ...successor, bridge: await sign(issuerOf(successor), issuer, ALWAYS, issuerExtensions()) };
}

async function createIssuer(name: string): Promise<Credential> {
  const key = createKey();
  return { key, cert: await sign({ name, key }, { name, key }, ALWAYS, issuerExtensions()) };
}

/** One certificate serves a node and its etcd member, as server and as client. */
export function issueNodeCertificate(issuer: Credential, key: string, host: string): Promise<string> {
  return sign({ name: 'CN=Tesela node', key }, issuerOf(issuer), ALWAYS, [
    ...leafExtensions(x509.ExtendedKeyUsage.serverAuth, x509.ExtendedKeyUsage.clientAuth),
    // etcd members do check the host that they dialled.
    new x509.SubjectAlternativeNameExtension([NODE_SERVER_NAME, host].map(alternativeName)),
  ]);
}

/** For clients. It is no good as a client's certificate, so it opens neither the peer port nor etcd. */
export function issueServerCertificate(authority: Credential, key: string, hosts: readonly string[]): Promise<string> {
  const validity = {
    notBefore: new Date(Date.now() - SERVER_MARGIN_MS),
    notAfter: new Date(Date.now() + SERVER_MARGIN_MS),
  };
  return sign({ name: 'CN=Tesela', key }, issuerOf(authority), validity, [
    ...leafExtensions(x509.ExtendedKeyUsage.serverAuth),
    new x509.SubjectAlternativeNameExtension(hosts.map(alternativeName)),
  ]);
}

const issuerOf = ({ cert, key }: Credential): Party => ({ name: new x509.X509Certificate(cert).subject, key });

const alternativeName = (value: string): x509.JsonGeneralName => ({ type: isIP(value) ? 'ip' : 'dns', value });

const issuerExtensions = () => [
  new x509.BasicConstraintsExtension(true, undefined, true),
  new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
];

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

async function sign(subject: Party, issuer: Party, validity: Validity, extensions: x509.Extension[]): Promise<string> {
  const issuerKey = createPrivateKey(issuer.key).export({ type: 'pkcs8', format: 'der' });
  const certificate = await x509.X509CertificateGenerator.create({
    subject: subject.name,
    issuer: issuer.name,
    ...validity,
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
