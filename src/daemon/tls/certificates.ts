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

interface Validity {
  readonly notBefore: Date;
  readonly notAfter: Date;
}

/**
 * Between nodes, so that no clock can split a cluster. Expiry would protect nothing there, since the authority's key
 * lies beside each node's own. The end is RFC 5280's date for "never".
 */
const ALWAYS: Validity = { notBefore: new Date('1970-01-01T00:00:00Z'), notAfter: new Date('9999-12-31T23:59:59Z') };
/** Either side of now, for clients' sake: Apple's systems refuse a server's certificate that spans over 825 days. */
const SERVER_MARGIN_MS = 400 * 24 * 60 * 60_000;

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };

export const createKey = (): string =>
  generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ type: 'pkcs8', format: 'pem' }).toString();

export async function createAuthority(): Promise<Credential> {
  const key = createKey();
  const name = `CN=Tesela cluster ${randomUUID()}`;
  const cert = await sign({ name, key }, { name, key }, ALWAYS, [
    new x509.BasicConstraintsExtension(true, 0, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
  ]);
  return { cert, key };
}

/** One certificate serves a node and its etcd member, as server and as client. */
export function issueNodeCertificate(authority: Credential, key: string, host: string): Promise<string> {
  return sign({ name: 'CN=Tesela node', key }, issuerOf(authority), ALWAYS, [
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
