import { type ClientSession, type Document, type Long, Timestamp } from 'mongodb';
import { pinnedSender } from '../client/pinned.js';
import { asDocument, fieldOf, type RawValue, stringOf } from '../ejson/raw.js';
import { scopeIn } from '../events/event.js';
import { secondsOf, type Token } from '../events/token.js';
import type { CollectionName, Scope } from '../input/namespace.js';
import { uuidOf } from '../mirror/catalog.js';
import type { Source } from './source.js';

const BATCH_EVENTS_MAX = 10_000;

const AS_BYTES = { fieldsAsRaw: { nextBatch: true }, promoteLongs: false, ignoreUndefined: true };

/** That something has changed, without what it changed to. */
export interface Notice {
  readonly operation: string;
  readonly uuid: string | undefined;
  /** The `_id` of the document, if one changed. Otherwise the schema did. */
  readonly id: RawValue | undefined;
  /** The name of the collection, which for a rename is the old one. */
  readonly namespace: RawValue | undefined;
}

interface Reply {
  cursor: { id: Long; nextBatch: Buffer[]; postBatchResumeToken: { _data: Token } };
  $clusterTime: { clusterTime: Timestamp };
}

/** A collection is watched through its database, whose stream goes on when the collection is dropped or replaced. */
function pipelineOf({ database, collection }: Scope, after: Token | undefined): Document[] {
  const $changeStream = {
    showExpandedEvents: true,
    startAfter: after && { _data: after },
    allChangesForCluster: database ? undefined : true,
  };
  return [
    { $changeStream },
    ...(collection ? [{ $match: { $or: [{ 'ns.coll': collection }, { 'to.coll': collection }] } }] : []),
    // Without its documents, no event comes near the 16 MiB at which a stream fails.
    { $project: { operationType: 1, ns: 1, collectionUUID: 1, documentKey: 1 } },
  ];
}

export function nameOf({ namespace }: Notice): CollectionName {
  const { database = '', collection = '' } = scopeIn(namespace);
  return { database, collection };
}

function toNotice(bytes: Buffer): Notice {
  const event = asDocument(bytes);
  return {
    operation: stringOf(fieldOf(event, 'operationType')) as string,
    uuid: uuidOf(fieldOf(event, 'collectionUUID')),
    id: fieldOf(fieldOf(event, 'documentKey'), '_id'),
    namespace: fieldOf(event, 'ns'),
  };
}

/** The source's change stream, cut down to what has changed. */
export class Feed {
  readonly #command: (command: Document) => Promise<unknown>;
  readonly #session: ClientSession;
  #cursor: Reply['cursor'] | undefined;
  #wasEmpty = false;

  private constructor(
    private readonly source: Source,
    private readonly start: Token | undefined,
  ) {
    this.#session = source.client.startSession({ causalConsistency: false });
    const database = source.client.db(source.scope.database ?? 'admin');
    this.#command = pinnedSender(database, { ...AS_BYTES, session: this.#session });
  }

  /** @param after Without it, the feed begins now. */
  static async open(source: Source, after: Token | undefined): Promise<Feed> {
    const feed = new Feed(source, after);
    await feed.#open().catch(async (error) => {
      await feed.close();
      throw error;
    });
    return feed;
  }

  /** Resuming here gives what follows the notices that have been read. */
  get position(): Token {
    return (this.#cursor?.postBatchResumeToken._data ?? this.start) as Token;
  }

  /** Whether every change up to this cluster time has been read. */
  hasPassed(time: Timestamp): boolean {
    const { position } = this;
    const order = new Timestamp({ t: secondsOf(position), i: Number.parseInt(position.slice(10, 18), 16) }).compare(
      time,
    );
    // The events of one commit share a time, so only an empty batch shows that the last of them has been read.
    return order > 0 || (order === 0 && this.#wasEmpty);
  }

  /** @param awaitMs How long to wait if there is no change, and so how long it takes to see that there is none. */
  async read(awaitMs: number): Promise<Notice[]> {
    // The stream of a database ends when that is dropped.
    if (this.#cursor?.id.isZero()) await this.#open();
    const getMore = this.#cursor?.id;
    const events = await this.#send({
      getMore,
      collection: '$cmd.aggregate',
      batchSize: BATCH_EVENTS_MAX,
      maxTimeMS: awaitMs,
    });
    this.#wasEmpty = events.length === 0;
    return events.map(toNotice);
  }

  async close(): Promise<void> {
    const id = this.#cursor?.id;
    if (id && !id.isZero()) {
      const kill = { killCursors: '$cmd.aggregate', cursors: [id] };
      await this.#command(kill).catch(() => {});
    }
    await this.#session.endSession();
  }

  async #open(): Promise<void> {
    await this.#send({
      aggregate: 1,
      pipeline: pipelineOf(this.source.scope, this.position),
      cursor: { batchSize: 0 },
    });
  }

  async #send(command: Document): Promise<Buffer[]> {
    const reply = (await this.#command(command)) as Reply;
    this.#cursor = reply.cursor;
    this.source.readsAfter = reply.$clusterTime.clusterTime;
    return reply.cursor.nextBatch;
  }
}
