import type { Socket } from 'node:net';
import type { PeerHandler } from '../../engine/base/peers.js';
import { Channel, FrameKind, MESSAGE_BYTES_MAX } from './channel.js';

const tooLarge = (body: Buffer) =>
  new Error(`a message between nodes holds at most ${MESSAGE_BYTES_MAX} bytes, not ${body.length}`);

/** The calling end of a connection. Any number of calls share it, and are answered in any order. */
export class Caller {
  readonly #socket: Socket;
  readonly #channel: Channel;
  readonly #pending = new Map<number, { resolve(reply: Buffer): void; reject(error: Error): void }>();
  #lastCallId = 0;
  #isRetired = false;

  constructor(socket: Socket, address: string) {
    this.#socket = socket;
    this.#channel = new Channel(socket, MESSAGE_BYTES_MAX, (kind, callId, body) => {
      const call = this.#pending.get(callId);
      this.#pending.delete(callId);
      if (kind === FrameKind.reply) call?.resolve(body);
      else call?.reject(new Error(body.toString()));
      if (this.#isRetired) this.retire();
    });
    let reason = 'the connection closed';
    socket.on('error', (error) => {
      reason = error.message;
    });
    socket.on('close', () => {
      for (const { reject } of this.#pending.values()) reject(new Error(`cannot reach ${address}: ${reason}`));
      this.#pending.clear();
    });
  }

  get isClosed(): boolean {
    return !this.#socket.writable;
  }

  /** Only until `isClosed`. */
  call(request: Buffer): Promise<Buffer> {
    if (request.length > MESSAGE_BYTES_MAX) return Promise.reject(tooLarge(request));
    const callId = (this.#lastCallId + 1) >>> 0;
    this.#lastCallId = callId;
    this.#channel.send(FrameKind.request, callId, request);
    return new Promise((resolve, reject) => this.#pending.set(callId, { resolve, reject }));
  }

  /** Closes once the calls under way have been answered. */
  retire(): void {
    this.#isRetired = true;
    if (this.#pending.size === 0) this.close();
  }

  close(): void {
    this.#socket.destroy();
  }
}

/** The answering end of a connection. */
export function answerCalls(socket: Socket, requestBytesMax: number, handler: PeerHandler): void {
  const channel = new Channel(socket, requestBytesMax, async (_kind, callId, request) => {
    try {
      const reply = await handler(request);
      if (reply.length > MESSAGE_BYTES_MAX) throw tooLarge(reply);
      channel.send(FrameKind.reply, callId, reply);
    } catch (error) {
      channel.send(FrameKind.failure, callId, Buffer.from((error as Error).message));
    }
  });
}
