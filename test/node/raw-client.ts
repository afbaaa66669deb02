import { connect } from 'node:net';
import { BSON, UUID } from 'mongodb';
import { onTestFinished } from 'vitest';

export const OP_QUERY = 2004;
const OP_MSG = 2013;
export const MORE_TO_COME = 2;
export const EXHAUST_ALLOWED = 1 << 16;

export const newSession = () => ({ id: new UUID() });

export function int32(value) {
  const bytes = Buffer.alloc(4);
  bytes.writeInt32LE(value);
  return bytes;
}

const sized = (...parts) => Buffer.concat([int32(parts.reduce((total, { length }) => total + length, 4)), ...parts]);

export const body = (document) => Buffer.concat([Buffer.of(0), BSON.serialize(document)]);

export const sequence = (name, documents) =>
  Buffer.concat([
    Buffer.of(1),
    sized(Buffer.from(`${name}\0`), Buffer.concat(documents.map((each) => BSON.serialize(each)))),
  ]);

export const message = (sections, { flags = 0, opCode = OP_MSG, requestId = 1 } = {}) =>
  sized(int32(requestId), int32(0), int32(opCode), int32(flags), ...sections);

/** A connection for what the driver will not send, or will not show. */
export class RawClient {
  #socket;
  #chunks;
  #unread = Buffer.alloc(0);

  static async connect({ port }) {
    const client = new RawClient();
    client.#socket = connect({ host: '127.0.0.1', port, noDelay: true });
    client.#chunks = client.#socket[Symbol.asyncIterator]();
    onTestFinished(() => client.#socket.destroy());
    return client;
  }

  /** Resolves once the bytes have left. */
  send(bytes) {
    return new Promise((resolve) => this.#socket.write(bytes, resolve));
  }

  close() {
    this.#socket.destroy();
  }

  /** The next reply, or undefined if the node has closed the connection. */
  async receive() {
    const length = (await this.#read(4))?.readInt32LE();
    const rest = length && (await this.#read(length - 4));
    if (!rest) return undefined;
    const [requestId, responseTo, opCode, flags] = [0, 4, 8, 12].map((at) => rest.readInt32LE(at));
    const bytes = rest.subarray(opCode === OP_MSG ? 17 : 32);
    return { requestId, responseTo, opCode, flags, documentBytes: bytes.length, document: BSON.deserialize(bytes) };
  }

  async exchange(bytes) {
    await this.send(bytes);
    return this.receive();
  }

  async command(document) {
    return (await this.exchange(message([body(document)]))).document;
  }

  async #read(length) {
    const chunks = [this.#unread];
    for (let have = this.#unread.length; have < length; have += chunks.at(-1).length) {
      const { value } = await this.#chunks.next().catch(() => ({}));
      if (!value) return undefined;
      chunks.push(value);
    }
    const bytes = Buffer.concat(chunks);
    this.#unread = bytes.subarray(length);
    return bytes.subarray(0, length);
  }
}
