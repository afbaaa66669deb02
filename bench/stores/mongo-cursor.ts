import { type Document, UUID } from 'bson';
import type { MongoConnection } from '../protocols/mongo-connection.js';
import { encodeCommand, type Fields } from '../protocols/mongo-messages.js';
import type { Namespace } from './mongo-client.js';

/** Readable until the connection's next request. */
export interface Batch {
  count: number;
  /** Of the documents alone. */
  bytes: number;
  first(): Document;
}

const batchOf = (cursor: Fields, name: string): Batch => ({
  ...cursor.measureDocuments(name),
  first: () => cursor.firstDocument(name),
});

/** A cursor on a bare connection, in a session of its own. */
export class MongoCursor {
  readonly #session;
  #id = 0n;
  #unlimitedRequest: Buffer | undefined;

  /** @param awaitMs How long a request waits for an event. Drivers leave that to the server, which takes a second. */
  constructor(
    private readonly connection: MongoConnection,
    private readonly namespace: Namespace,
    private readonly awaitMs?: number,
  ) {
    this.#session = { lsid: { id: new UUID() }, $db: namespace.db };
  }

  async open(pipeline: Document[], batchSize?: number): Promise<Batch> {
    const request = { aggregate: this.namespace.collection, pipeline, cursor: { batchSize }, ...this.#session };
    const cursor = (await this.connection.send(encodeCommand(request))).child('cursor');
    this.#id = cursor.long('id');
    this.#unlimitedRequest = this.#encodeGetMore();
    return batchOf(cursor, 'firstBatch');
  }

  async next(batchSize?: number): Promise<Batch> {
    const request = (batchSize === undefined && this.#unlimitedRequest) || this.#encodeGetMore(batchSize);
    return batchOf((await this.connection.send(request)).child('cursor'), 'nextBatch');
  }

  /** Through another connection, because the cursors' own may be waiting for events. */
  static async kill(control: MongoConnection, { db, collection }: Namespace, cursors: MongoCursor[]): Promise<void> {
    const ids = cursors.map((cursor) => cursor.#id).filter((id) => id !== 0n);
    if (ids.length > 0) await control.command({ killCursors: collection, cursors: ids, $db: db });
  }

  #encodeGetMore(batchSize?: number): Buffer {
    const { collection } = this.namespace;
    return encodeCommand({ getMore: this.#id, collection, batchSize, maxTimeMS: this.awaitMs, ...this.#session });
  }
}
