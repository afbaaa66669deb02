import { type ClientSession, type Db, type Document, type Long, Timestamp } from 'mongodb';
import { Admin } from '../admin/admin.js';
import type { Link } from '../client/hosts.js';
import type { Token } from '../events/token.js';
import type { StreamRequest } from './request.js';
import type { Start } from './start.js';

/** An idle node answers this often, which is how a frozen one is told from a quiet one. */
const AWAIT_MS = 250;

export interface CursorBatch {
  readonly events: Buffer[];
  /** Resuming here gives what follows these events. */
  readonly position: Token;
  /** The node ended the stream, because what it watched was dropped or renamed. */
  readonly isLast: boolean;
}

interface Reply {
  cursor: { id: Long; nextBatch: Buffer[]; postBatchResumeToken: { _data: Token } };
}

const REPLY_OPTIONS = { fieldsAsRaw: { nextBatch: true }, promoteLongs: false, ignoreUndefined: true };

/** The option of `$changeStream` that begins a stream there. */
async function originOf(start: Start, { client }: Link): Promise<Document> {
  switch (start.kind) {
    case 'now':
    case 'consumer':
      return {};
    case 'oldest':
      return { startAtOperationTime: (await new Admin(client).history()).oldestTime };
    case 'since':
      return { startAtOperationTime: new Timestamp({ t: start.moment.seconds, i: start.moment.increment ?? 0 }) };
    case 'resumeAfter':
    case 'startAfter':
      return { [start.kind]: { _data: start.token } };
  }
}

/** A change stream on one node. The driver's own decodes every event, and hides where its batches end. */
export class Cursor {
  readonly #database: Db;
  readonly #session: ClientSession;
  readonly #collection: string;
  readonly #id: Long;
  /** Where the stream stands before its first event. */
  readonly start: Token;

  private constructor(
    readonly host: string,
    database: Db,
    session: ClientSession,
    collection: string,
    { cursor }: Reply,
  ) {
    this.#database = database;
    this.#session = session;
    this.#collection = collection;
    this.#id = cursor.id;
    this.start = cursor.postBatchResumeToken._data;
  }

  static async open(link: Link, { scope, options, stages }: StreamRequest, start: Start): Promise<Cursor> {
    const { host, client } = link;
    const origin = await originOf(start, link);
    const database = client.db(scope.database ?? 'admin');
    const session = client.startSession({ causalConsistency: false });
    const $changeStream = { ...options, ...origin, allChangesForCluster: scope.database ? undefined : true };
    const command = {
      aggregate: scope.collection ?? 1,
      pipeline: [{ $changeStream }, ...stages],
      cursor: { batchSize: 0 },
    };
    const reply = await database.command(command, { ...REPLY_OPTIONS, session });
    return new Cursor(host, database, session, scope.collection ?? '$cmd.aggregate', reply as Reply);
  }

  /** The token after every write that has been acknowledged so far. */
  static async present(link: Link, request: StreamRequest): Promise<Token> {
    const cursor = await Cursor.open(link, { ...request, stages: [] }, { kind: 'now' });
    await cursor.kill();
    return cursor.start;
  }

  async read(batchSize: number): Promise<CursorBatch> {
    const command: Document = { getMore: this.#id, collection: this.#collection, batchSize, maxTimeMS: AWAIT_MS };
    const { cursor } = (await this.#database.command(command, { ...REPLY_OPTIONS, session: this.#session })) as Reply;
    return { events: cursor.nextBatch, position: cursor.postBatchResumeToken._data, isLast: cursor.id.isZero() };
  }

  async sendHeartbeat(): Promise<void> {
    await this.#database.command({ teselaHeartbeat: this.#id });
  }

  async kill(): Promise<void> {
    await this.#database.command({ killCursors: this.#collection, cursors: [this.#id] });
  }
}
