import { readFileSync, statSync } from 'node:fs';
import { hostname, networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { createSecureContext, type SecureContext } from 'node:tls';
import type { Logger } from 'pino';
import type { TlsChoice } from '../access/exposure.js';
import { clusterDirectory } from '../cluster/cluster-file.js';
import { isWildcard } from '../system/hosts.js';
import { type Credential, createKey, issueServerCertificate } from './certificates.js';
import { ownAuthority } from './identity.js';

/** An operator's files are read again this often, so that renewing them takes no restart. */
const RELOAD_MS = 60_000;
const REISSUE_MS = 24 * 60 * 60_000;
const READABLE_BY_OTHERS = 0o004;

/** What a node shows its clients: the operator's certificate, or one from the cluster's authority. */
export class ClientCertificate {
  readonly #renewals: NodeJS.Timeout;

  private constructor(
    public context: SecureContext,
    renew: () => Promise<SecureContext>,
    renewalMs: number,
    log: Logger,
  ) {
    this.#renewals = setInterval(async () => {
      try {
        this.context = await renew();
      } catch (error) {
        log.error(
          { reason: (error as Error).message },
          'could not renew the certificate for clients; keeping the last',
        );
      }
    }, renewalMs);
  }

  /** @param hosts What clients may call this node. */
  static async open(choice: TlsChoice, dataDir: string, hosts: string[], log: Logger): Promise<ClientCertificate> {
    if ('cert' in choice) {
      const load = async () => loadFiles(choice.cert, choice.key);
      return new ClientCertificate(await load(), load, RELOAD_MS, log);
    }
    const directory = clusterDirectory(dataDir);
    const authority = await ownAuthority(directory);
    const names = namesOf([...hosts, ...choice.names]);
    const issue = async () => {
      const key = createKey();
      return contextOf({ key, cert: await issueServerCertificate(authority, key, names) });
    };
    log.info({ authority: join(directory, 'ca.crt'), names }, 'clients need this authority to trust the node');
    return new ClientCertificate(await issue(), issue, REISSUE_MS, log);
  }

  close(): void {
    clearInterval(this.#renewals);
  }
}

const contextOf = (credential: Credential) => createSecureContext({ ...credential, minVersion: 'TLSv1.2' });

function namesOf(hosts: string[]): string[] {
  const addresses = Object.values(networkInterfaces()).flatMap((each) => each?.map(({ address }) => address) ?? []);
  const named = hosts.flatMap((host) => (isWildcard(host) ? addresses : host));
  return [...new Set([...named, hostname(), 'localhost', '127.0.0.1', '::1'])];
}

function loadFiles(certPath: string, keyPath: string): SecureContext {
  let context: SecureContext;
  try {
    context = contextOf({ cert: readFileSync(certPath, 'utf8'), key: readFileSync(keyPath, 'utf8') });
  } catch (error) {
    throw new Error(
      `Cannot use the certificate ${certPath} with the key ${keyPath} (${(error as Error).message}). ` +
        'They must belong together, in PEM, and the key must have no passphrase.',
    );
  }
  if (!(statSync(keyPath).mode & READABLE_BY_OTHERS)) return context;
  throw new Error(`Every user of this machine can read the private key ${keyPath}. Run chmod 600 on it.`);
}
