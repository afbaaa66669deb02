import { type Document, UUID } from 'bson';
import { EventCounter } from '../harness/event-counter.js';
import type { MongoConnection } from '../protocols/mongo-connection.js';
import { encodeCommand, type Fields } from '../protocols/mongo-messages.js';
import type { Namespace } from './mongo-client.js';
import { RARE_STATUS } from './orders.js';
import type { Stream, StreamOptions, View } from './store.js';

interface Request {
  options?: Document;
  stage?: Document;
  /** Asked of the first event alone, so that a server that ignored the request is caught at no cost. */
  isHonoured(event: Document): boolean;
}

function requestFor(view: View): Request {
  switch (view.kind) {
    case 'plain':
      return { isHonoured: (event) => event.documentKey !== undefined };
    case 'images':
      return {
        options: { fullDocument: 'required', fullDocumentBeforeChange: 'required' },
        isHonoured: (event) => Boolean(event.fullDocument?.items && event.fullDocumentBeforeChange?.items),
      };
    case 'lookup':
      return { options: { fullDocument: 'updateLookup' }, isHonoured: (event) => Boolean(event.fullDocument?.items) };
    case 'filtered':
      return matching('status', RARE_STATUS);
    case 'customer':
      return matching('customerId', view.customerId);
    case 'projected':
      return {
        stage: { $project: { operationType: 1, documentKey: 1, 'fullDocument.status': 1 } },
        isHonoured: (event) => Object.keys(event.fullDocument ?? {}).join() === 'status',
      };
  }
}

const matching = (field: string, value: unknown): Request => ({
  stage: { $match: { [`fullDocument.${field}`]: value } },
  isHonoured: (event) => event.fullDocument?.[field] === value,
});

/** A change stream on a connection of its own, which counts events without decoding them. */
export class MongoStream implements Stream {
  readonly events = new EventCounter();
  readonly #session;
  readonly #request: Request;
  #cursorId = 0n;

  constructor(
    private readonly connection: MongoConnection,
    private readonly namespace: Namespace,
    private readonly options: StreamOptions,
  ) {
    this.#session = { lsid: { id: new UUID() }, $db: namespace.db };
    this.#request = requestFor(options.view);
  }

  async start(): Promise<void> {
    const { options, stage } = this.#request;
    const { replay } = this.options;
    const $changeStream = { ...options, resumeAfter: replay && { _data: replay.after } };
    const reply = await this.connection.send(
      encodeCommand({
        aggregate: this.namespace.collection,
        pipeline: stage ? [{ $changeStream }, stage] : [{ $changeStream }],
        cursor: { batchSize: replay?.count },
        ...this.#session,
      }),
    );
    const cursor = reply.child('cursor');
    this.#cursorId = cursor.long('id');
    this.#count(cursor, 'firstBatch');
    this.#follow().catch((error) => this.events.fail(error));
  }

  /** Through another connection, because this stream's own may be waiting for events. */
  async kill(control: MongoConnection): Promise<void> {
    if (this.#cursorId === 0n) return;
    await control.command({ killCursors: this.namespace.collection, cursors: [this.#cursorId], ...this.#session });
  }

  async #follow(): Promise<void> {
    const { replay } = this.options;
    const getMore = { getMore: this.#cursorId, collection: this.namespace.collection, ...this.#session };
    const unlimited = encodeCommand(getMore);
    while (!replay || this.events.count < replay.count) {
      const message = replay ? encodeCommand({ ...getMore, batchSize: replay.count - this.events.count }) : unlimited;
      this.#count((await this.connection.send(message)).child('cursor'), 'nextBatch');
    }
  }

  #count(cursor: Fields, batch: string): void {
    const count = cursor.countDocuments(batch);
    if (this.events.count === 0 && count > 0 && !this.#request.isHonoured(cursor.firstDocument(batch))) {
      throw new Error(`the first event is not what a ${this.options.view.kind} stream asks for`);
    }
    this.events.add(count);
  }
}
