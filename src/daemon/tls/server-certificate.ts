import { X509Certificate } from 'node:crypto';
import { readFileSync, statSync } from 'node:fs';
import { hostname, networkInterfaces } from 'node:os';
import { createSecureContext, type SecureContext } from 'node:tls';
import type { Logger } from 'pino';
import type { TlsChoice } from '../access/exposure.js';
import { isWildcard } from '../system/hosts.js';
import { authorityPath, ownAuthority } from './authority.js';
import { createKey, issueServerCertificate } from './certificates.js';
import type { Credential } from './credential.js';

/** An operator's files are read again this often, so that renewing them takes no restart. */
const RELOAD_MS = 60_000;
const REISSUE_MS = 24 * 60 * 60_000;
const READABLE_BY_OTHERS = 0o004;

interface Loaded {
  readonly context: SecureContext;
  readonly expiresAtMs: number;
}

/** What a node shows its clients: the operator's certificate, or one from the cluster's authority. */
export class ServerCertificate {
  readonly #renewals: NodeJS.Timeout;

  private constructor(
    private loaded: Loaded,
    private readonly load: () => Promise<Loaded>,
    renewalMs: number,
    private readonly log: Logger,
  ) {
    this.#renewals = setInterval(() => this.renew(), renewalMs);
  }

  /**
   * @param directory Where the cluster's authority is kept.
   * @param hosts What clients may call this node.
   */
  static async open(choice: TlsChoice, directory: string, hosts: string[], log: Logger): Promise<ServerCertificate> {
    if ('cert' in choice) {
      const load = async () => loadFiles(choice.cert, choice.key);
      return new ServerCertificate(await load(), load, RELOAD_MS, log);
    }
    const names = namesOf([...hosts, ...choice.names]);
    const issue = async () => {
      const [authority, key] = [await ownAuthority(directory), createKey()];
      const cert = await issueServerCertificate(authority, key, names);
      return loadPem({ key, cert: cert + (authority.bridge ?? '') });
    };
    log.info({ authority: authorityPath(directory), names }, 'clients need this authority to trust the node');
    return new ServerCertificate(await issue(), issue, REISSUE_MS, log);
  }

  get context(): SecureContext {
    return this.loaded.context;
  }

  get expiresAtMs(): number {
    return this.loaded.expiresAtMs;
  }

  /** Never rejects. Connections that are open keep the certificate that they were shown. */
  async renew(): Promise<void> {
    try {
      this.loaded = await this.load();
    } catch (error) {
      const reason = (error as Error).message;
      this.log.error({ reason }, 'could not renew the certificate for clients; keeping the last');
    }
  }

  close(): void {
    clearInterval(this.#renewals);
  }
}

const loadPem = (credential: Credential): Loaded => ({
  context: createSecureContext({ ...credential, minVersion: 'TLSv1.2' }),
  expiresAtMs: Date.parse(new X509Certificate(credential.cert).validTo),
});

function namesOf(hosts: string[]): string[] {
  const addresses = Object.values(networkInterfaces()).flatMap((each) => each?.map(({ address }) => address) ?? []);
  const named = hosts.flatMap((host) => (isWildcard(host) ? addresses : host));
  return [...new Set([...named, hostname(), 'localhost', '127.0.0.1', '::1'])];
}

function loadFiles(certPath: string, keyPath: string): Loaded {
  let loaded: Loaded;
  try {
    loaded = loadPem({ cert: readFileSync(certPath, 'utf8'), key: readFileSync(keyPath, 'utf8') });
  } catch (error) {
    throw new Error(
      `Cannot use the certificate ${certPath} with the key ${keyPath} (${(error as Error).message}). ` +
        'They must belong together, in PEM, and the key must have no passphrase.',
    );
  }
  if (!(statSync(keyPath).mode & READABLE_BY_OTHERS)) return loaded;
  throw new Error(`Every user of this machine can read the private key ${keyPath}. Run chmod 600 on it.`);
}
