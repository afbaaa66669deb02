import type { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import type { Socket } from 'node:net';
import { createSecureContext, createServer, type SecureContext, type Server, type TLSSocket } from 'node:tls';
import type { PeerHandler, Peers } from '../../engine/base/peers.js';
import type { Identity } from '../tls/identity.js';
import { answerCalls, Caller } from './calls.js';
import { MESSAGE_BYTES_MAX } from './channel.js';
import { dial, PROTOCOLS } from './dial.js';
import { type Session, sessionOf } from './stranger.js';

/** A stranger may send one small request, and has little time to. */
const STRANGER_REQUEST_BYTES_MAX = 8192;
const STRANGER_DEADLINE_MS = 30_000;
const GOSSIP_SILENCE_MS_MAX = 8000;

export type StrangerHandler = (request: Buffer, session: Session) => Promise<Buffer>;

const refuse = () => Promise.reject(new Error('the node is not serving'));

/** Calls between nodes, over mutual TLS. The same port hears strangers, such as nodes that ask to join. */
export class PeerNetwork implements Peers {
  readonly #identity: Identity;
  readonly #server: Server;
  readonly #engineCallers = new Map<string, Caller>();
  /** Apart from the engine's, which are answered only while one runs and may queue behind a snapshot. */
  readonly #gossipCallers = new Map<string, Caller>();
  /** Those that were made before this node last changed its key, and may still have calls under way. */
  readonly #retiredCallers = new Map<Caller, string>();
  readonly #accepted = new Set<Socket>();
  /** The certificate that each trusted connection showed, to be judged again when trust changes. */
  readonly #shown = new Map<TLSSocket, X509Certificate>();
  #context: SecureContext;
  #engineHandler: PeerHandler = refuse;
  #gossipHandler: PeerHandler = refuse;
  #strangerHandler: StrangerHandler = refuse;
  #closed = false;

  constructor(identity: Identity) {
    this.#identity = identity;
    this.#context = createSecureContext(this.#credentials);
    this.#server = createServer({
      ...this.#credentials,
      ALPNProtocols: Object.values(PROTOCOLS),
      handshakeTimeout: STRANGER_DEADLINE_MS,
      requestCert: true,
      // `#accept` rejects them, unless they come as strangers.
      rejectUnauthorized: false,
    });
    this.#server.on('secureConnection', (socket) => this.#accept(socket));
    this.#server.on('tlsClientError', (_error, socket) => socket.destroy());
    this.#server.on('connection', (socket: Socket) => {
      this.#accepted.add(socket);
      socket.once('close', () => this.#accepted.delete(socket));
    });
    identity.on('change', (hasNewCertificate) => this.#followIdentity(hasNewCertificate));
  }

  async listen(host: string, port: number): Promise<void> {
    await once(this.#server.listen(port, host), 'listening');
  }

  call(peerAddress: string, request: Buffer): Promise<Buffer> {
    if (this.#closed) return Promise.reject(new Error('the node is stopping'));
    return this.#callerTo(peerAddress, this.#engineCallers, PROTOCOLS.engine).call(request);
  }

  /** The connection is kept through a long silence, because a new handshake would only burden a node that is slow. */
  async gossip(peerAddress: string, request: Buffer): Promise<Buffer> {
    if (this.#closed) throw new Error('the node is stopping');
    const caller = this.#callerTo(peerAddress, this.#gossipCallers, PROTOCOLS.gossip);
    const deadline = setTimeout(() => caller.close(), GOSSIP_SILENCE_MS_MAX);
    return caller.call(request).finally(() => clearTimeout(deadline));
  }

  disconnect(peerAddress: string): void {
    this.#engineCallers.get(peerAddress)?.close();
    this.#engineCallers.delete(peerAddress);
    for (const [caller, address] of this.#retiredCallers) if (address === peerAddress) caller.close();
  }

  serve(handler: PeerHandler | undefined): void {
    this.#engineHandler = handler ?? refuse;
  }

  serveGossip(handler: PeerHandler): void {
    this.#gossipHandler = handler;
  }

  /** Their requests are unauthenticated: the handler must check whatever they claim. */
  serveStrangers(handler: StrangerHandler): void {
    this.#strangerHandler = handler;
  }

  close(): void {
    this.#closed = true;
    this.#server.close();
    for (const socket of this.#accepted) socket.destroy();
    this.#retireCallers();
    for (const caller of this.#retiredCallers.keys()) caller.close();
  }

  get #credentials() {
    return { ...this.#identity.tls, minVersion: 'TLSv1.3' as const };
  }

  #followIdentity(hasNewCertificate: boolean): void {
    this.#context = createSecureContext(this.#credentials);
    this.#server.setSecureContext(this.#credentials);
    for (const [socket, certificate] of this.#shown) if (!this.#identity.isTrusted(certificate)) socket.destroy();
    // They have shown a certificate that the others will soon stop trusting.
    if (hasNewCertificate) this.#retireCallers();
  }

  #retireCallers(): void {
    for (const caller of this.#retiredCallers.keys()) if (caller.isClosed) this.#retiredCallers.delete(caller);
    for (const callers of [this.#engineCallers, this.#gossipCallers]) {
      for (const [address, caller] of callers) {
        this.#retiredCallers.set(caller, address);
        caller.retire();
      }
      callers.clear();
    }
  }

  #callerTo(peerAddress: string, callers: Map<string, Caller>, protocol: string): Caller {
    let caller = callers.get(peerAddress);
    if (!caller || caller.isClosed) {
      caller = new Caller(dial(peerAddress, protocol, { secureContext: this.#context }), peerAddress);
      callers.set(peerAddress, caller);
    }
    return caller;
  }

  #accept(socket: TLSSocket): void {
    // The caller hears of a broken link from its own end.
    socket.on('error', () => {});
    if (socket.alpnProtocol === PROTOCOLS.stranger) {
      answerOnce(socket, (request) => this.#strangerHandler(request, sessionOf(socket)));
    } else {
      this.#acceptPeer(socket);
    }
  }

  #acceptPeer(socket: TLSSocket): void {
    const certificate = socket.getPeerX509Certificate();
    // The handshake may have begun before trust was last withdrawn, so its verdict is not enough.
    if (!socket.authorized || !certificate || !this.#identity.isTrusted(certificate)) return void socket.destroy();
    this.#shown.set(socket, certificate);
    socket.once('close', () => this.#shown.delete(socket));
    const isGossip = socket.alpnProtocol === PROTOCOLS.gossip;
    answerCalls(socket, MESSAGE_BYTES_MAX, (request) =>
      isGossip ? this.#gossipHandler(request) : this.#engineHandler(request),
    );
  }
}

function answerOnce(socket: TLSSocket, handler: PeerHandler): void {
  const deadline = setTimeout(() => socket.destroy(), STRANGER_DEADLINE_MS);
  socket.once('close', () => clearTimeout(deadline));
  let requestCount = 0;
  answerCalls(socket, STRANGER_REQUEST_BYTES_MAX, (request) => {
    if (++requestCount === 1) return handler(request);
    socket.destroy();
    return refuse();
  });
}
