import { createHmac, randomBytes, X509Certificate } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { checkFormat } from '../../engine/base/format.js';
import { replaceFile } from '../system/replace-file.js';
import { createKey, createNodeIssuer, issueNodeCertificate } from './certificates.js';
import { type Credential, NODE_SERVER_NAME } from './credential.js';

const FORMAT = 2;

/** A key with which a node signs its certificates. Every rotation of the cluster's keys is a new generation. */
export interface Issuer extends Credential {
  readonly generation: number;
}

interface Keys {
  readonly format: number;
  /** It lasts as long as the directory does, through every rotation, and never leaves it. */
  readonly secret: string;
  readonly current: Issuer;
  /** The key that will replace the current one, once every other node trusts it. */
  readonly next?: Issuer | undefined;
}

/**
 * Who a node is to other nodes, and whom it trusts. No key is shared: each node signs its own certificate with a key
 * that only its directory holds, and trusts the keys that the roster lists. So to drop a node from the roster is to
 * leave its directory with nothing that opens a port. Emits `change` when either is different.
 */
export class Identity extends EventEmitter<{ change: [hasNewCertificate: boolean] }> {
  /** For etcd, which reads the first when it starts, and the others at each handshake. */
  readonly files: { readonly ca: string; readonly cert: string; readonly key: string };
  readonly #keysPath: string;
  #keys!: Keys;
  #leaf!: Credential;
  #trusted: readonly string[] = [];
  #trustedIssuers: readonly X509Certificate[] = [];

  private constructor(
    directory: string,
    private readonly host: string,
  ) {
    super();
    this.#keysPath = join(directory, 'keys.json');
    this.files = {
      ca: join(directory, 'trusted.crt'),
      cert: join(directory, 'node.crt'),
      key: join(directory, 'node.key'),
    };
  }

  /**
   * It trusts only itself until it is told otherwise.
   *
   * @param inherited The key to begin with if the directory has none, in place of a new one.
   */
  static async open(directory: string, host: string, inherited?: Issuer): Promise<Identity> {
    const identity = new Identity(directory, host);
    if (existsSync(identity.#keysPath)) {
      identity.#keys = JSON.parse(readFileSync(identity.#keysPath, 'utf8'));
      checkFormat(identity.#keysPath, identity.#keys.format, FORMAT);
    } else {
      mkdirSync(directory, { recursive: true, mode: 0o700 });
      const current = inherited ?? { ...(await createNodeIssuer()), generation: 1 };
      identity.#save({ format: FORMAT, secret: randomBytes(32).toString('base64url'), current });
    }
    identity.#use(await identity.#issue(identity.#keys.current));
    identity.trust([]);
    return identity;
  }

  /** Options for either end of a connection. */
  get tls(): Credential & { readonly ca: string; readonly servername: string } {
    return { ...this.#leaf, ca: this.trusted, servername: NODE_SERVER_NAME };
  }

  /** The certificates of all the keys that it trusts, as they are in `files.ca`. */
  get trusted(): string {
    return this.#trusted.join('');
  }

  /** What the roster should say of this node's keys. */
  get published(): { readonly certificates: string[]; readonly keyGeneration: number } {
    const { current, next } = this.#keys;
    return { certificates: next ? [current.cert, next.cert] : [current.cert], keyGeneration: current.generation };
  }

  get hasNextKey(): boolean {
    return this.#keys.next !== undefined;
  }

  /** Trusts these keys and its current one, and no others. */
  trust(certificates: readonly string[]): void {
    const trusted = [...new Set([...certificates, this.#keys.current.cert])].sort();
    if (trusted.join('') === this.trusted) return;
    this.#trustedIssuers = trusted.map((cert) => new X509Certificate(cert));
    replaceFile(this.files.ca, trusted.join(''));
    this.#trusted = trusted;
    this.emit('change', false);
  }

  isTrusted(leaf: X509Certificate): boolean {
    return this.#trustedIssuers.some((issuer) => leaf.checkIssued(issuer) && leaf.verify(issuer.publicKey));
  }

  /** For a node that has just joined, whose key is as new as any other. */
  countAs(generation: number): void {
    this.#save({ ...this.#keys, current: { ...this.#keys.current, generation } });
  }

  async createNextKey(generation: number): Promise<void> {
    this.#save({ ...this.#keys, next: { ...(await createNodeIssuer()), generation } });
  }

  /** Forgets the current key, and shows a certificate from the next one from now on. */
  async switchToNextKey(): Promise<void> {
    const { next } = this.#keys;
    if (!next) return;
    const leaf = await this.#issue(next);
    this.#save({ ...this.#keys, current: next, next: undefined });
    this.#use(leaf);
  }

  /** A code for the text that only this directory, or a copy of it, can make. */
  seal(text: string): string {
    return createHmac('sha256', this.#keys.secret).update(text).digest('base64url');
  }

  async #issue(issuer: Issuer): Promise<Credential> {
    const key = createKey();
    return { key, cert: await issueNodeCertificate(issuer, key, this.host) };
  }

  #use(leaf: Credential): void {
    replaceFile(this.files.key, leaf.key);
    replaceFile(this.files.cert, leaf.cert);
    this.#leaf = leaf;
    this.emit('change', true);
  }

  #save(keys: Keys): void {
    replaceFile(this.#keysPath, `${JSON.stringify(keys, null, 2)}\n`);
    this.#keys = keys;
  }
}
