import type { Socket } from 'node:net';
import type { Document } from 'bson';
import type { Scope } from '../harness/scope.js';
import { type Endpoint, Exchange, openFramedSocket } from './framed-socket.js';
import { BODY_OFFSET, encodeCommand, Fields } from './mongo-messages.js';
import { authenticate, type Credentials } from './scram.js';

export interface MongoEndpoint extends Endpoint {
  credentials?: Credentials;
}

const REQUEST_ID_OFFSET = 4;

/** A bare connection to anything that speaks MongoDB's protocol. */
export class MongoConnection {
  readonly #exchange = new Exchange<Buffer>();
  readonly #socket: Socket;
  #requests = 0;

  private constructor(scope: Scope, endpoint: Endpoint) {
    this.#socket = openFramedSocket(scope, endpoint, {
      headerBytes: 4,
      sizeAt: (bytes, start) => bytes.readInt32LE(start),
      // A reply is alone in the buffer, and stays there until the next request is sent.
      onFrame: (bytes) => this.#exchange.answer(bytes),
      onFailure: (error) => this.#exchange.fail(error),
    });
  }

  static async open(scope: Scope, endpoint: MongoEndpoint): Promise<MongoConnection> {
    const connection = new MongoConnection(scope, endpoint);
    await connection.command({ hello: 1, $db: 'admin' });
    if (endpoint.credentials) await authenticate((body) => connection.command(body), endpoint.credentials);
    return connection;
  }

  /** Rejects any reply that reports an error. The reply is readable until the next request. */
  async send(message: Buffer): Promise<Fields> {
    message.writeInt32LE(++this.#requests, REQUEST_ID_OFFSET);
    const reply = new Fields(await this.#exchange.send(this.#socket, message), BODY_OFFSET);
    if (reply.number('ok') !== 1 || reply.has('writeErrors') || reply.has('writeConcernError')) {
      throw reply.unexpected();
    }
    return reply;
  }

  /** Reads nothing further, as a client that has hung. */
  stall(): void {
    this.#socket.pause();
  }

  /** For what is not timed: encodes the command and decodes its reply. */
  async command(body: Document): Promise<Document> {
    return (await this.send(encodeCommand(body))).decode();
  }
}
