import { once } from 'node:events';
import { type AddressInfo, createServer, type Server, type Socket } from 'node:net';
import { type SecureContext, TLSSocket } from 'node:tls';
import { CONNECTIONS_MAX } from '../../engine/base/limits.js';
import { scaledToMemory } from '../../engine/base/memory.js';
import { descriptorsForClients } from '../system/descriptors.js';
import { DEFAULT_HOST, formatAddress, isLoopback, isWildcard } from '../system/hosts.js';
import { Connection, type Responder } from './connection.js';
import { Connections } from './connections.js';

const ADVICE = new Map([
  ['EADDRINUSE', 'it is in use. Stop the program that has it, or choose another port with --port.'],
  ['EACCES', 'this user may not use that port. Choose one above 1023 with --port.'],
  ['EADDRNOTAVAIL', 'this machine does not have that address. Check --host.'],
]);

/** Connections beyond the limit that may be waiting to hear of it. Any more are dropped unheard. */
const REFUSALS_MAX = 1000;

/**
 * The clients' port. It is taken at once, so that a busy one is reported first. Scripts and orchestrators connect as
 * soon as it is open, so a connection that arrives while there is no responder waits for one.
 */
export class Listener {
  /** Set before serving, to speak nothing but TLS. Its context is read for each connection, since it is renewed. */
  certificate: { readonly context: SecureContext } | undefined;
  acceptedCount = 0;
  onAcceptFailed: ((error: Error) => void) | undefined;
  readonly #servers: Server[] = [];
  readonly #waiting = new Set<Socket>();
  #connections: Connections | undefined;

  private constructor(
    private readonly connectionsMax: number,
    private readonly refusalsMax: number,
  ) {}

  static async open(
    host: string,
    port: number,
    { connectionsMax = scaledToMemory(CONNECTIONS_MAX) } = {},
  ): Promise<Listener> {
    const descriptors = descriptorsForClients();
    const refusalsMax = Math.min(REFUSALS_MAX, Math.ceil(descriptors / 8));
    const listener = new Listener(Math.min(connectionsMax, descriptors - refusalsMax), refusalsMax);
    try {
      const { address } = await listener.#listen(host, port);
      // The first user and the data directory's owner come in through loopback.
      if (!isLoopback(address) && !isWildcard(address)) await listener.#listen(DEFAULT_HOST, listener.port);
      return listener;
    } catch (error) {
      listener.close();
      throw error;
    }
  }

  get openCount(): number {
    return this.#connections?.size ?? 0;
  }

  get availableCount(): number {
    return Math.max(0, this.connectionsMax - this.openCount);
  }

  get port(): number {
    return this.#bound.port;
  }

  /** Where a client on this machine reaches it through loopback. */
  get loopbackAddress(): string {
    const { address, port } = this.#bound;
    return formatAddress(isLoopback(address) ? address : DEFAULT_HOST, port);
  }

  /** Drops the connections of the last responder. */
  serve(responder: Responder | undefined): void {
    this.#connections?.close();
    this.#connections = responder && new Connections(responder, this.connectionsMax);
    if (!responder) return;
    for (const socket of this.#waiting) this.#accept(socket);
    this.#waiting.clear();
  }

  close(): void {
    this.serve(undefined);
    for (const socket of this.#waiting) socket.destroy();
    for (const server of this.#servers) server.close();
  }

  get #bound(): AddressInfo {
    return this.#servers[0]?.address() as AddressInfo;
  }

  async #listen(host: string, port: number): Promise<AddressInfo> {
    const options = { noDelay: true, keepAlive: true, keepAliveInitialDelay: 120_000 };
    const server = createServer(options, (socket) => this.#accept(socket));
    server.maxConnections = this.connectionsMax + this.refusalsMax;
    await once(server.listen({ host, port, backlog: 4096 }), 'listening').catch((error: NodeJS.ErrnoException) => {
      throw new Error(
        `Cannot listen on ${formatAddress(host, port)}: ${ADVICE.get(error.code ?? '') ?? error.message}`,
      );
    });
    // An accept that fails, for want of descriptors say, costs that one client its connection.
    server.on('error', (error) => this.onAcceptFailed?.(error));
    this.#servers.push(server);
    return server.address() as AddressInfo;
  }

  /** The oldest makes way at the limit, since it has most likely been given up by its client. */
  #keepWaiting(socket: Socket): void {
    const [oldest] = this.#waiting;
    if (this.#waiting.size >= this.connectionsMax) oldest?.destroy();
    this.#waiting.add(socket);
    socket.on('error', () => socket.destroy()).once('close', () => this.#waiting.delete(socket));
  }

  #accept(socket: Socket): void {
    const [connections, address, secureContext] = [this.#connections, socket.remoteAddress, this.certificate?.context];
    if (!address || socket.destroyed) return void socket.destroy();
    if (!connections) return void this.#keepWaiting(socket);
    const stream = secureContext ? new TLSSocket(socket, { isServer: true, secureContext }) : socket;
    const connection = new Connection(stream, address, connections.responder);
    this.acceptedCount++;
    connections.admit(connection);
    stream.on('close', () => connections.forget(connection));
  }
}
