import { once } from 'node:events';
import { type AddressInfo, createServer, type Server } from 'node:net';
import { formatAddress } from '../hosts.js';
import { Connection, type Responder } from './connection.js';

const ADVICE = new Map([
  ['EADDRINUSE', 'it is in use. Stop the program that has it, or choose another port with --port.'],
  ['EACCES', 'this user may not use that port. Choose one above 1023 with --port.'],
  ['EADDRNOTAVAIL', 'this machine does not have that address. Check --host.'],
]);

/** The clients' port. It is taken at once, so that a busy one is reported first, and serves once there is a responder. */
export class Listener {
  readonly #connections = new Set<Connection>();
  readonly #server: Server;
  #responder: Responder | undefined;

  private constructor() {
    this.#server = createServer({ noDelay: true, keepAlive: true, keepAliveInitialDelay: 120_000 }, (socket) => {
      if (!this.#responder) return void socket.destroy();
      const connection = new Connection(socket, this.#responder);
      this.#connections.add(connection);
      socket.on('close', () => this.#connections.delete(connection));
    });
  }

  static async open(host: string, port: number): Promise<Listener> {
    const listener = new Listener();
    await once(listener.#server.listen({ host, port, backlog: 4096 }), 'listening').catch(
      (error: NodeJS.ErrnoException) => {
        throw new Error(
          `Cannot listen on ${formatAddress(host, port)}: ${ADVICE.get(error.code ?? '') ?? error.message}`,
        );
      },
    );
    return listener;
  }

  get port(): number {
    return (this.#server.address() as AddressInfo).port;
  }

  /** Drops the connections of the last responder. */
  serve(responder: Responder | undefined): void {
    this.#responder = responder;
    for (const connection of this.#connections) connection.close();
  }

  close(): void {
    this.serve(undefined);
    this.#server.close();
  }
}
