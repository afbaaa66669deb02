import type { Socket } from 'node:net';

export const MESSAGE_BYTES_MAX = 64 * 1024 * 1024;

/** A frame is its body's length and its call's number, 32 bits each, a byte for its kind, and the body. */
const HEADER_BYTES = 9;

export const FrameKind = { request: 0, reply: 1, failure: 2 } as const;

export type FrameListener = (kind: number, callId: number, body: Buffer) => void;

/** Frames over a socket. Those sent in one turn of the event loop leave in one write. */
export class Channel {
  readonly #socket: Socket;
  readonly #bodyBytesMax: number;
  readonly #listener: FrameListener;
  #chunks: Buffer[] = [];
  #bufferedBytes = 0;
  #neededBytes = HEADER_BYTES;
  #corked = false;

  constructor(socket: Socket, bodyBytesMax: number, listener: FrameListener) {
    this.#socket = socket;
    this.#bodyBytesMax = bodyBytesMax;
    this.#listener = listener;
    socket.setNoDelay(true);
    socket.setKeepAlive(true, 10_000);
    socket.on('data', (chunk: Buffer) => this.#receive(chunk));
  }

  send(kind: number, callId: number, body: Buffer): void {
    const socket = this.#socket;
    if (!socket.writable) return;
    if (!this.#corked) {
      this.#corked = true;
      socket.cork();
      setImmediate(() => {
        this.#corked = false;
        socket.uncork();
      });
    }
    const header = Buffer.allocUnsafe(HEADER_BYTES);
    header.writeUInt32LE(body.length, 0);
    header.writeUInt32LE(callId, 4);
    header[8] = kind;
    socket.write(header);
    socket.write(body);
  }

  #receive(chunk: Buffer): void {
    this.#chunks.push(chunk);
    this.#bufferedBytes += chunk.length;
    // Joining chunks only once a frame is whole keeps a large one from being copied again and again.
    if (this.#bufferedBytes < this.#neededBytes) return;
    const bytes = this.#chunks.length === 1 ? chunk : Buffer.concat(this.#chunks);
    let start = 0;
    this.#neededBytes = HEADER_BYTES;
    while (bytes.length - start >= HEADER_BYTES) {
      const bodyBytes = bytes.readUInt32LE(start);
      if (bodyBytes > this.#bodyBytesMax) {
        this.#socket.destroy(new Error(`a message of ${bodyBytes} bytes is over the limit`));
        return;
      }
      const end = start + HEADER_BYTES + bodyBytes;
      if (end > bytes.length) {
        this.#neededBytes = end - start;
        break;
      }
      this.#listener(
        bytes.readUInt8(start + 8),
        bytes.readUInt32LE(start + 4),
        bytes.subarray(start + HEADER_BYTES, end),
      );
      start = end;
    }
    this.#chunks = start < bytes.length ? [bytes.subarray(start)] : [];
    this.#bufferedBytes = bytes.length - start;
  }
}
