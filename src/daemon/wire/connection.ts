import { once } from 'node:events';
import type { Socket } from 'node:net';
import type { Doc } from '../../engine/bson/document.js';
import { int32At } from '../../engine/bson/layout.js';
import { MESSAGE_BYTES_MAX } from '../../engine/limits.js';
import { HEADER_BYTES, type Header, type Reply, readCommand, readHeader, writeReply } from './messages.js';

export interface Answer extends Reply {
  /** What to run next without being asked, if the client allows replies to stream. */
  readonly sequel?: Doc | undefined;
}

export interface Responder {
  /** Never rejects. */
  answer(command: Doc, connection: Connection): Promise<Answer>;
  refuse(error: unknown): Answer;
}

let lastConnectionId = 0;

/** One client's socket: cuts it into messages, and answers them one at a time. */
export class Connection {
  readonly id = ++lastConnectionId | 0;
  /** From the handshake. */
  appName: string | undefined;
  /** Ends the wait of the command in progress, for which there is no one left to wait. */
  onClose: (() => void) | undefined;
  #chunks: Buffer[] = [];
  #bufferedBytes = 0;
  #lastRequestId = 0;
  #isBusy = false;

  constructor(
    private readonly socket: Socket,
    private readonly responder: Responder,
  ) {
    socket.on('data', (chunk) => this.#receive(chunk));
    socket.on('error', () => this.close());
    socket.on('close', () => this.onClose?.());
  }

  /** The client's. */
  get address(): string {
    return `${this.socket.remoteAddress}:${this.socket.remotePort}`;
  }

  get isClosed(): boolean {
    return this.socket.destroyed;
  }

  close(): void {
    this.socket.destroy();
  }

  #receive(chunk: Buffer): void {
    this.#chunks.push(chunk);
    this.#bufferedBytes += chunk.length;
    // Only unacknowledged writes arrive while one is running, and their sender must feel the pace.
    if (this.#isBusy) this.socket.pause();
    else this.#serve().catch(() => this.close());
  }

  async #serve(): Promise<void> {
    this.#isBusy = true;
    for (let message = this.#takeMessage(); message; message = this.#takeMessage()) {
      const header = readHeader(message);
      if (!header) return this.close();
      let answer = await this.#answer(message, header);
      for (let to = header; header.wantsReply && !this.isClosed; to = { ...header, requestId: this.#lastRequestId }) {
        const sequel = header.allowsExhaust ? answer.sequel : undefined;
        this.#lastRequestId = (this.#lastRequestId + 1) | 0;
        const hasRoom = this.socket.write(this.#encode(to, answer, sequel !== undefined));
        if (!hasRoom && (sequel || this.#bufferedBytes > 0)) await once(this.socket, 'drain');
        if (!sequel) break;
        answer = await this.responder.answer(sequel, this);
      }
    }
    this.#isBusy = false;
    if (this.socket.isPaused()) this.socket.resume();
  }

  #answer(message: Buffer, header: Header): Answer | Promise<Answer> {
    try {
      return this.responder.answer(readCommand(message, header), this);
    } catch (error) {
      return this.responder.refuse(error);
    }
  }

  #encode(to: Header, answer: Answer, moreToCome: boolean): Buffer {
    try {
      return writeReply(to, this.#lastRequestId, answer, moreToCome);
    } catch (error) {
      return writeReply(to, this.#lastRequestId, this.responder.refuse(error), moreToCome);
    }
  }

  #takeMessage(): Buffer | undefined {
    if (this.#bufferedBytes < HEADER_BYTES) return undefined;
    const length = int32At(this.#joined(4), 0);
    if (length <= HEADER_BYTES + 4 || length > MESSAGE_BYTES_MAX) throw new RangeError('not a MongoDB message');
    if (this.#bufferedBytes < length) return undefined;
    const bytes = this.#joined(length);
    this.#bufferedBytes -= length;
    if (bytes.length === length) return this.#chunks.shift();
    this.#chunks[0] = bytes.subarray(length);
    return bytes.subarray(0, length);
  }

  /** The first chunk, joined with the rest if it is shorter than that. */
  #joined(length: number): Buffer {
    if ((this.#chunks[0] as Buffer).length < length) this.#chunks = [Buffer.concat(this.#chunks)];
    return this.#chunks[0] as Buffer;
  }
}
