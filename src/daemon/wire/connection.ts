import { once } from 'node:events';
import type { Socket } from 'node:net';
import type { Doc } from '../../engine/base/bson/document.js';
import { int32At } from '../../engine/base/bson/layout.js';
import { CommandError } from '../../engine/base/errors.js';
import { MESSAGE_BYTES_MAX, STRANGER_MESSAGE_BYTES_MAX } from '../../engine/base/limits.js';
import { MEMORY, SOCKET_BYTES } from '../../engine/base/memory.js';
import { Reservation } from '../../engine/base/structures/memory-pool.js';
import type { Client, Login } from '../access/client.js';
import { formatAddress, isLoopback } from '../system/hosts.js';
import { HEADER_BYTES, type Header, type Reply, readCommand, readHeader, writeReply } from './messages.js';

export interface Answer extends Reply {
  /** What to run next without being asked, if the client allows replies to stream. */
  readonly sequel?: Doc | undefined;
}

export interface Responder {
  /** Never rejects. */
  answer(command: Doc, connection: Connection): Promise<Answer>;
  refuse(error: unknown): Answer;
  /** Whether the connection has to log in, and has not. */
  isStranger(connection: Connection): boolean;
}

/** The memory that a buffer takes apart from its bytes. It dominates if a client sends one byte at a time. */
const CHUNK_OVERHEAD_BYTES = 256;
/** Bounds how many commands start in the same turn, since they all hold their memory at once. */
const COHORT_SIZE_MAX = 128;

/** All that this process has exchanged with clients, before any encryption. */
export const TRAFFIC = { bytesIn: 0, bytesOut: 0, requestCount: 0 };

let lastConnectionId = 0;
let pollEnd: Promise<void> | undefined;
let cohortSize = 0;

/**
 * Lets all the sockets that are ready be read before any is answered. Their commands then pass each stage together
 * while its code is in the processor's cache, and their replies leave together, so that a client wakes once for many.
 */
function endOfPoll(): Promise<void> {
  if (pollEnd && ++cohortSize < COHORT_SIZE_MAX) return pollEnd;
  cohortSize = 0;
  pollEnd = new Promise((resolve) => {
    setImmediate(() => {
      pollEnd = undefined;
      resolve();
    });
  });
  return pollEnd;
}

/** One client's socket: cuts it into messages, and answers them one at a time. */
export class Connection implements Client {
  readonly id = ++lastConnectionId | 0;
  readonly isLoopback: boolean;
  login: Login | undefined;
  /** The next command is likely to be of the same session, whose name has been built and hashed already. */
  sessions: { readonly login: Login | undefined; readonly names: { read(lsid: Doc): string } } | undefined;
  /** Rises with each message received and each reply sent. */
  progress = 0;
  /** Once set, it answers the next message, and the connection ends. */
  refusal: CommandError | undefined;
  /** From the handshake. */
  appName: string | undefined;
  isLoadBalanced = false;
  isHealthProbe = false;
  /** Set by a command that waits, so that it stops waiting if its client goes away. */
  onClose: (() => void) | undefined;
  /** Memory for the reply that is being built, or that the client has not yet read. */
  readonly replyReservation = new Reservation(MEMORY.replies);
  readonly #messageReservation = new Reservation(MEMORY.messages);
  /** The length of the long message that is arriving, once it has been given room. */
  #admittedBytes = 0;
  #chunks: Buffer[] = [];
  #bufferedBytes = 0;
  #lastRequestId = 0;
  #isBusy = false;

  constructor(
    private readonly socket: Socket,
    /** The client's IP address. */
    readonly host: string,
    private readonly responder: Responder,
  ) {
    this.isLoopback = isLoopback(host);
    socket.on('data', (chunk) => this.#receive(chunk));
    socket.on('error', () => this.close());
    socket.on('drain', () => this.replyReservation.release());
    socket.on('close', () => {
      this.onClose?.();
      this.replyReservation.release();
      this.yieldRoom();
    });
  }

  /** The client's. */
  get address(): string {
    return formatAddress(this.host, this.socket.remotePort ?? 0);
  }

  /** Memory that waits on the client: the part of a message that has come, and replies that it has not taken. */
  get transitBytes(): number {
    const receivedBytes = this.#bufferedBytes + CHUNK_OVERHEAD_BYTES * this.#chunks.length;
    return this.socket.writableLength + (this.#isBusy ? 0 : receivedBytes);
  }

  get isClosed(): boolean {
    return this.socket.destroyed;
  }

  close(): void {
    this.socket.destroy();
  }

  /** Releases the memory reserved for a message that is still arriving. Its bytes then count only in `transitBytes`. */
  yieldRoom(): void {
    if (!this.#isBusy) this.#messageReservation.release();
  }

  #receive(chunk: Buffer): void {
    TRAFFIC.bytesIn += chunk.length;
    // A refused message is still read and dropped, because its client may not listen until it has sent it all.
    if (this.socket.writableEnded) return;
    this.#chunks.push(chunk);
    this.#bufferedBytes += chunk.length;
    // Only unacknowledged writes arrive while a command runs. Pausing the socket slows their sender to the node's pace.
    if (this.#isBusy) this.socket.pause();
    else this.#serve().catch((error) => this.#abandon(error));
  }

  #abandon(error: unknown): void {
    // The answer has nowhere to go, but the responder logs whatever is not the client's own doing.
    if (!this.isClosed) this.responder.refuse(error);
    this.#messageReservation.release();
    this.close();
  }

  async #serve(): Promise<void> {
    this.#isBusy = true;
    await endOfPoll();
    for (let message = this.#takeMessage(); message; message = this.#takeMessage()) {
      const header = readHeader(message);
      if (!header) throw new CommandError('ProtocolError', 'This is not a MongoDB message');
      // A client that does not take its replies is given no more.
      if (this.socket.writableNeedDrain) {
        this.#messageReservation.release();
        await once(this.socket, 'drain');
      }
      this.progress++;
      this.#messageReservation.set(this.#admittedBytes);
      this.#admittedBytes = 0;
      let answer = await this.#answer(message, header);
      this.#messageReservation.release();
      for (let to = header; header.wantsReply && !this.isClosed; to = { ...header, requestId: this.#lastRequestId }) {
        const sequel = header.allowsExhaust ? answer.sequel : undefined;
        this.#lastRequestId = (this.#lastRequestId + 1) | 0;
        const hasRoom = this.socket.write(this.#encode(to, answer, sequel !== undefined));
        this.replyReservation.set(hasRoom ? 0 : this.socket.writableLength);
        this.progress++;
        if (!sequel) break;
        if (!hasRoom) await once(this.socket, 'drain');
        answer = await this.responder.answer(sequel, this);
      }
      if (!header.wantsReply || this.isClosed) this.replyReservation.release();
    }
    const turn = this.#requestRoom();
    if (turn) await turn;
    this.#isBusy = false;
    if (this.isClosed) this.yieldRoom();
    // The rest of a message may have come while it waited.
    else if (turn && this.#bufferedBytes >= this.#admittedBytes) return this.#serve();
    else if (this.socket.isPaused()) this.socket.resume();
  }

  /** A long message is not read until the node has room for it, so its sender waits. */
  #requestRoom(): Promise<void> | undefined {
    if (this.#bufferedBytes < HEADER_BYTES || this.#admittedBytes > 0) return undefined;
    const length = int32At(this.#joined(4), 0);
    if (length <= SOCKET_BYTES) return undefined;
    this.#admittedBytes = length;
    const turn = this.#messageReservation.request(length);
    if (turn) this.socket.pause();
    return turn;
  }

  #answer(message: Buffer, header: Header): Answer | Promise<Answer> {
    TRAFFIC.requestCount++;
    try {
      return this.responder.answer(readCommand(message, header), this);
    } catch (error) {
      return this.responder.refuse(error);
    }
  }

  #encode(to: Header, answer: Answer, moreToCome: boolean): Buffer {
    let reply: Buffer;
    try {
      reply = writeReply(to, this.#lastRequestId, answer, moreToCome);
    } catch (error) {
      reply = writeReply(to, this.#lastRequestId, this.responder.refuse(error), moreToCome);
    }
    TRAFFIC.bytesOut += reply.length;
    return reply;
  }

  #takeMessage(): Buffer | undefined {
    if (this.#bufferedBytes < HEADER_BYTES) return undefined;
    const length = int32At(this.#joined(4), 0);
    if (length <= HEADER_BYTES + 4) throw new CommandError('ProtocolError', 'This is not a MongoDB message');
    if (length > STRANGER_MESSAGE_BYTES_MAX) this.refusal ??= this.#objectTo(length);
    if (this.refusal) return void this.#turnAway();
    if (this.#bufferedBytes < length) return undefined;
    const bytes = this.#joined(length);
    this.#bufferedBytes -= length;
    if (bytes.length === length) return this.#chunks.shift();
    this.#chunks[0] = bytes.subarray(length);
    return bytes.subarray(0, length);
  }

  #objectTo(length: number): CommandError | undefined {
    if (length > MESSAGE_BYTES_MAX) {
      return new CommandError(
        'ProtocolError',
        `A message of ${length} bytes exceeds the limit of ${MESSAGE_BYTES_MAX}`,
      );
    }
    if (!this.responder.isStranger(this)) return undefined;
    const limit = `the limit of ${STRANGER_MESSAGE_BYTES_MAX} bytes`;
    return new CommandError('Unauthorized', `A message longer than ${limit} requires authentication`);
  }

  /** Sends the refusal as soon as the message's header has come, and ends the connection. */
  #turnAway(): void {
    const header = readHeader(this.#joined(HEADER_BYTES + 4));
    [this.#chunks, this.#bufferedBytes] = [[], 0];
    if (header?.wantsReply) this.socket.end(this.#encode(header, this.responder.refuse(this.refusal), false));
    else this.close();
  }

  /** The first chunk, joined with the rest if it is shorter than that. */
  #joined(length: number): Buffer {
    if ((this.#chunks[0] as Buffer).length < length) this.#chunks = [Buffer.concat(this.#chunks)];
    return this.#chunks[0] as Buffer;
  }
}
