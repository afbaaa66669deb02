import { once } from 'node:events';
import type { Socket } from 'node:net';
import { createSecureContext, createServer, type SecureContext, type Server, type TLSSocket } from 'node:tls';
import type { PeerHandler, Peers } from '../../engine/base/peers.js';
import type { Identity } from '../tls/identity.js';
import { answerCalls, Caller } from './calls.js';
import { MESSAGE_BYTES_MAX } from './channel.js';
import { dial, PROTOCOLS } from './dial.js';

/** A stranger may send one small request, and has little time to. */
const JOIN_REQUEST_BYTES_MAX = 4096;
const STRANGER_DEADLINE_MS = 30_000;

const refuse: PeerHandler = () => Promise.reject(new Error('the node is not serving'));

/** Calls between nodes, over mutual TLS. The same port hears requests to join, from nodes with no certificate yet. */
export class PeerNetwork implements Peers {
  readonly #server: Server;
  readonly #callers = new Map<string, Caller>();
  /** Apart from the engine's, which are answered only while one runs and may queue behind a snapshot. */
  readonly #seatCallers = new Map<string, Caller>();
  readonly #accepted = new Set<Socket>();
  readonly #context: SecureContext;
  #handler = refuse;
  #seatHandler = refuse;
  #joinHandler = refuse;
  #closed = false;

  constructor(identity: Identity) {
    const credentials = { ...identity.tls, minVersion: 'TLSv1.3' as const };
    this.#context = createSecureContext(credentials);
    this.#server = createServer({
      ...credentials,
      ALPNProtocols: Object.values(PROTOCOLS),
      handshakeTimeout: STRANGER_DEADLINE_MS,
      requestCert: true,
      // `#accept` rejects them, unless they come to join.
      rejectUnauthorized: false,
    });
    this.#server.on('secureConnection', (socket) => this.#accept(socket));
    this.#server.on('tlsClientError', (_error, socket) => socket.destroy());
    this.#server.on('connection', (socket: Socket) => {
      this.#accepted.add(socket);
      socket.once('close', () => this.#accepted.delete(socket));
    });
  }

  async listen(host: string, port: number): Promise<void> {
    await once(this.#server.listen(port, host), 'listening');
  }

  call(peerAddress: string, request: Buffer): Promise<Buffer> {
    return this.#call(this.#callers, PROTOCOLS.peer, peerAddress, request);
  }

  /** Asks a node about its etcd member. */
  askSeat(peerAddress: string, deadlineMs: number): Promise<Buffer> {
    const deadline = setTimeout(() => this.#seatCallers.get(peerAddress)?.close(), deadlineMs);
    const reply = this.#call(this.#seatCallers, PROTOCOLS.seat, peerAddress, Buffer.alloc(0));
    return reply.finally(() => clearTimeout(deadline));
  }

  disconnect(peerAddress: string): void {
    this.#callers.get(peerAddress)?.close();
    this.#callers.delete(peerAddress);
  }

  serve(handler: PeerHandler | undefined): void {
    this.#handler = handler ?? refuse;
  }

  serveSeat(handler: PeerHandler): void {
    this.#seatHandler = handler;
  }

  /** Sets who answers requests to join. They are unauthenticated: the handler must check the invitation. */
  serveJoins(handler: PeerHandler): void {
    this.#joinHandler = handler;
  }

  close(): void {
    this.#closed = true;
    this.#server.close();
    for (const socket of this.#accepted) socket.destroy();
    for (const caller of [...this.#callers.values(), ...this.#seatCallers.values()]) caller.close();
  }

  #call(callers: Map<string, Caller>, protocol: string, peerAddress: string, request: Buffer): Promise<Buffer> {
    if (this.#closed) return Promise.reject(new Error('the node is stopping'));
    let caller = callers.get(peerAddress);
    if (!caller?.isOpen) {
      caller = new Caller(dial(peerAddress, protocol, { secureContext: this.#context }), peerAddress);
      callers.set(peerAddress, caller);
    }
    return caller.call(request);
  }

  #accept(socket: TLSSocket): void {
    // The caller hears of a broken link from its own end.
    socket.on('error', () => {});
    if (socket.alpnProtocol === PROTOCOLS.peer && socket.authorized) {
      answerCalls(socket, MESSAGE_BYTES_MAX, (request) => this.#handler(request));
    } else if (socket.alpnProtocol === PROTOCOLS.seat && socket.authorized) {
      answerCalls(socket, 0, (request) => this.#seatHandler(request));
    } else if (socket.alpnProtocol === PROTOCOLS.join) {
      const deadline = setTimeout(() => socket.destroy(), STRANGER_DEADLINE_MS);
      socket.once('close', () => clearTimeout(deadline));
      let asked = false;
      answerCalls(socket, JOIN_REQUEST_BYTES_MAX, (request) => {
        if (asked) socket.destroy();
        const handler = asked ? refuse : this.#joinHandler;
        asked = true;
        return handler(request);
      });
    } else {
      socket.destroy();
    }
  }
}
