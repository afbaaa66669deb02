import type { Socket } from 'node:net';
import { FrameSplitter } from '../system/frame-splitter.js';

export const MESSAGE_BYTES_MAX = 64 * 1024 * 1024;

/** A frame is its body's length and its call's number, 32 bits each, a byte for its kind, and the body. */
const HEADER_BYTES = 9;

export const FrameKind = { request: 0, reply: 1, failure: 2 } as const;

export type FrameListener = (kind: number, callId: number, body: Buffer) => void;

/** Copying a body up to this size costs less than handing it to the socket by itself. */
const COPIED_BYTES_MAX = 16 * 1024;

/** Frames over a socket. Those sent in one turn of the event loop leave in one write. */
export class Channel {
  readonly #socket: Socket;
  #unsent: Buffer[] = [];

  constructor(socket: Socket, bodyBytesMax: number, listener: FrameListener) {
    this.#socket = socket;
    socket.setNoDelay(true);
    socket.setKeepAlive(true, 10_000);
    const frames = new FrameSplitter(HEADER_BYTES, (bytes, at) => {
      const bodyBytes = bytes.readUInt32LE(at);
      if (bodyBytes > bodyBytesMax) socket.destroy(new Error(`a message of ${bodyBytes} bytes is over the limit`));
      return bodyBytes;
    });
    socket.on('data', (chunk: Buffer) => {
      for (const frame of frames.add(chunk)) {
        if (!socket.destroyed) listener(frame.readUInt8(8), frame.readUInt32LE(4), frame.subarray(HEADER_BYTES));
      }
    });
  }

  send(kind: number, callId: number, body: Buffer): void {
    if (!this.#socket.writable) return;
    const header = Buffer.allocUnsafe(HEADER_BYTES);
    header.writeUInt32LE(body.length, 0);
    header.writeUInt32LE(callId, 4);
    header[8] = kind;
    if (this.#unsent.length === 0) setImmediate(() => this.#flush());
    this.#unsent.push(header, body);
  }

  #flush(): void {
    const socket = this.#socket;
    const unsent = this.#unsent;
    this.#unsent = [];
    if (!socket.writable) return;
    const isSmall = unsent.every(({ length }) => length <= COPIED_BYTES_MAX);
    socket.cork();
    for (const bytes of isSmall ? [Buffer.concat(unsent)] : unsent) socket.write(bytes);
    socket.uncork();
  }
}
