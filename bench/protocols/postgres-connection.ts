import type { Socket } from 'node:net';
import type { Scope } from '../harness/scope.js';
import { type Endpoint, Exchange, openFramedSocket } from './framed-socket.js';
import { password, startup } from './postgres-messages.js';

export interface PostgresEndpoint extends Endpoint {
  user: string;
  password: string;
  database: string;
}

export interface CopyListener {
  gathers: boolean;
  onData(bytes: Buffer, start: number): void;
  onFailure(error: Error): void;
}

const HEADER_BYTES = 5;
const COMMAND_COMPLETE = 'C'.charCodeAt(0);
const COPY_BOTH = 'W'.charCodeAt(0);
const COPY_DATA = 'd'.charCodeAt(0);
const ERROR = 'E'.charCodeAt(0);
const READY = 'Z'.charCodeAt(0);

/** A bare connection to PostgreSQL. With a listener, it is a replication connection. */
export class PostgresConnection {
  readonly #exchange = new Exchange<string>();
  readonly #socket: Socket;
  readonly #listener: CopyListener | undefined;
  #lastTag = '';

  private constructor(scope: Scope, endpoint: Endpoint, listener?: CopyListener) {
    this.#listener = listener;
    this.#socket = openFramedSocket(scope, endpoint, {
      headerBytes: HEADER_BYTES,
      sizeAt: (bytes, start) => 1 + bytes.readInt32BE(start + 1),
      gathers: listener?.gathers,
      onFrame: (bytes, start, end) => this.#receive(bytes, start, end),
      onFailure: (error) => this.#fail(error),
    });
  }

  static async open(scope: Scope, endpoint: PostgresEndpoint, listener?: CopyListener): Promise<PostgresConnection> {
    const connection = new PostgresConnection(scope, endpoint, listener);
    const { user, database } = endpoint;
    const greeting = startup({ user, database, replication: listener ? 'database' : 'false' });
    await connection.send(Buffer.concat([greeting, password(endpoint.password)]));
    return connection;
  }

  /** Resolves when the server is ready again or has begun to stream, with the tag of the last command. */
  send(request: Buffer): Promise<string> {
    this.#lastTag = '';
    return this.#exchange.send(this.#socket, request);
  }

  /** A tag names the command and counts its rows, as in `UPDATE 1`. */
  async expect(request: Buffer, expectedTag: string): Promise<void> {
    const tag = await this.send(request);
    if (tag !== expectedTag) throw new Error(`expected ${expectedTag}, received ${tag}`);
  }

  #receive(bytes: Buffer, start: number, end: number): void {
    const body = start + HEADER_BYTES;
    switch (bytes[start]) {
      case COPY_DATA:
        this.#listener?.onData(bytes, body);
        break;
      case COMMAND_COMPLETE:
        this.#lastTag = bytes.toString('latin1', body, end - 1);
        break;
      case READY:
      case COPY_BOTH:
        this.#exchange.answer(this.#lastTag);
        break;
      case ERROR: {
        const fields = bytes.toString('utf8', body, end).split('\0');
        this.#fail(new Error(fields.find((field) => field.startsWith('M'))?.slice(1)));
      }
    }
  }

  #fail(error: Error): void {
    this.#exchange.fail(error);
    this.#listener?.onFailure(error);
  }
}
