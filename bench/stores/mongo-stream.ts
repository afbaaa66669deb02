import type { Document } from 'bson';
import { EventCounter } from '../harness/event-counter.js';
import type { Batch, MongoCursor } from './mongo-cursor.js';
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
    case 'own':
      return matching(view.field, view.value);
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
  /** Of the events so far. */
  bytes = 0;
  readonly #request: Request;

  constructor(
    private readonly cursor: MongoCursor,
    private readonly options: StreamOptions,
  ) {
    this.#request = requestFor(options.view);
  }

  async start(): Promise<void> {
    const { options, stage } = this.#request;
    const { replay } = this.options;
    const $changeStream = { ...options, resumeAfter: replay && { _data: replay.after } };
    this.#count(await this.cursor.open(stage ? [{ $changeStream }, stage] : [{ $changeStream }], replay?.count));
    this.#follow().catch((error) => this.events.fail(error));
  }

  async #follow(): Promise<void> {
    const { replay } = this.options;
    while (!replay || this.events.count < replay.count) {
      this.#count(await this.cursor.next(replay && replay.count - this.events.count));
    }
  }

  #count({ count, bytes, first }: Batch): void {
    if (this.events.count === 0 && count > 0 && !this.#request.isHonoured(first())) {
      throw new Error(`the first event is not what a ${this.options.view.kind} stream asks for`);
    }
    this.bytes += bytes;
    this.events.add(count);
  }
}
