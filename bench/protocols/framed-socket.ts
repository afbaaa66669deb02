import { connect as connectTcp, type Socket } from 'node:net';
import { type ConnectionOptions, connect as connectTls } from 'node:tls';
import type { Scope } from '../harness/scope.js';

export interface Endpoint {
  host: string;
  port: number;
  tls?: ConnectionOptions;
  /** What the connection's buffer starts at, for crowds that receive next to nothing. */
  bufferBytes?: number;
}

export interface Framing {
  /** How much of a frame must have arrived before `sizeAt` can be asked. */
  headerBytes: number;
  sizeAt(bytes: Buffer, start: number): number;
  /**
   * Rests after each read that empties the socket. A server that sends each event by itself otherwise spends half
   * its time waking the reader.
   */
  gathers?: boolean;
  /** The bytes are overwritten when more arrive. */
  onFrame(bytes: Buffer, start: number, end: number): void;
  onFailure(error: Error): void;
}

const INITIAL_BUFFER_BYTES = 256 * 1024;
const GATHER_MS = 1;

/**
 * The transport under both protocols, so that each target pays the same for its load generator.
 * It reads straight into one buffer and copies only the unfinished frame at its end.
 */
export function openFramedSocket(scope: Scope, endpoint: Endpoint, framing: Framing): Socket {
  const { host, port, tls, bufferBytes = INITIAL_BUFFER_BYTES } = endpoint;
  let bytes = Buffer.allocUnsafeSlow(bufferBytes);
  let filled = 0;

  function received(count: number): boolean {
    filled += count;
    const rests = framing.gathers && filled < bytes.length;
    let start = 0;
    let awaitedBytes = 0;
    while (filled - start >= framing.headerBytes) {
      const size = framing.sizeAt(bytes, start);
      if (start + size > filled) {
        awaitedBytes = size;
        break;
      }
      framing.onFrame(bytes, start, start + size);
      start += size;
    }
    const next = awaitedBytes > bytes.length ? Buffer.allocUnsafeSlow(2 * awaitedBytes) : bytes;
    if (start < filled && (start > 0 || next !== bytes)) bytes.copy(next, 0, start, filled);
    bytes = next;
    filled -= start;
    if (rests) setTimeout(() => socket.resume(), GATHER_MS);
    return !rests;
  }

  const onread = { buffer: () => (filled === 0 ? bytes : bytes.subarray(filled)), callback: received };
  const options = { host, port, onread };
  const socket = tls ? connectTls({ ...tls, ...options }) : connectTcp(options);
  scope.defer(() => socket.destroy());
  return socket
    .setNoDelay()
    .on('error', framing.onFailure)
    .on('close', () => framing.onFailure(new Error(`the connection to ${host}:${port} closed`)));
}

/** The one request that a connection has in flight. A failure also fails every later request. */
export class Exchange<Reply> {
  #pending: { resolve(reply: Reply): void; reject(error: Error): void } | undefined;
  #failure: Error | undefined;

  send(socket: Socket, request: Buffer): Promise<Reply> {
    if (this.#failure) return Promise.reject(this.#failure);
    return new Promise((resolve, reject) => {
      this.#pending = { resolve, reject };
      socket.write(request);
    });
  }

  answer(reply: Reply): void {
    this.#pending?.resolve(reply);
  }

  fail(error: Error): void {
    this.#failure ??= error;
    this.#pending?.reject(this.#failure);
  }
}
