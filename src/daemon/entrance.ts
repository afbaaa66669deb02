import type { Logger } from 'pino';
import type { Exposure } from './access/exposure.js';
import type { AccessOptions } from './access/guard.js';
import { Owner } from './access/owner.js';
import { type ClientsCertificate, clusterDirectory } from './backbone/backbone.js';
import { isLoopback } from './system/hosts.js';
import type { ServerCertificate } from './tls/server-certificate.js';
import { Listener } from './wire/listener.js';

export interface EntranceOptions {
  readonly exposure: Exposure;
  readonly connectionsMax?: number | undefined;
  readonly log: Logger;
}

/** The clients' way in: the port, its certificate, and the login of the data directory's owner. */
export class Entrance implements ClientsCertificate {
  readonly #owner = new Owner();
  #certificate: ServerCertificate | undefined;

  private constructor(
    readonly listener: Listener,
    private readonly dataDir: string,
    private readonly options: EntranceOptions,
  ) {}

  static async open(dataDir: string, port: number, options: EntranceOptions): Promise<Entrance> {
    const { exposure, connectionsMax, log } = options;
    const { host, tls, insecure } = exposure;
    const entrance = new Entrance(await Listener.open(host, port, { connectionsMax }), dataDir, options);
    entrance.listener.onAcceptFailed = ({ message }) => log.warn({ reason: message }, 'could not accept a client');
    if (insecure && !isLoopback(host)) {
      log.warn({ host }, 'until there is a user, anyone who can reach this host can read and change all data');
      if (!tls) log.warn({ host }, 'clients are served without TLS');
    }
    return entrance;
  }

  get certificateExpiresAtMs(): number | undefined {
    return this.#certificate?.expiresAtMs;
  }

  async renewCertificate(): Promise<void> {
    await this.#certificate?.renew();
  }

  /** Before the node joins a cluster, so that a mistyped path does not cost it its invitation. */
  async checkCertificate(): Promise<void> {
    const { tls } = this.options.exposure;
    if (tls && 'cert' in tls) await this.#openCertificate([]);
  }

  /** After the node has joined its cluster, whose authority may have to sign its certificate. */
  async secure(advertisedHost: string | undefined): Promise<AccessOptions> {
    const { host, insecure = false } = this.options.exposure;
    await this.#openCertificate([host, advertisedHost ?? host]);
    this.listener.certificate = this.#certificate;
    return { isInsecure: insecure, owner: await this.#owner.createUser() };
  }

  /** Once the node serves, so that a start which is refused changes no file. Returns the URI for clients. */
  announce(address: string): string {
    this.#owner.leaveUri(this.dataDir, this.listener.loopbackAddress, this.#certificate !== undefined);
    return `mongodb://${address}${this.#certificate ? '/?tls=true' : ''}`;
  }

  close(): void {
    this.listener.close();
    this.#certificate?.close();
    this.#owner.removeUri();
  }

  async #openCertificate(hosts: string[]): Promise<void> {
    const { exposure, log } = this.options;
    if (!exposure.tls || this.#certificate) return;
    // X.509 is slow to load.
    const { ServerCertificate } = await import('./tls/server-certificate.js');
    this.#certificate = await ServerCertificate.open(exposure.tls, clusterDirectory(this.dataDir), hosts, log);
  }
}
