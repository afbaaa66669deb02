import { Doc } from '../../../base/bson/document.js';
import { KEY_END, type Key, type Span } from '../../../base/bson/key.js';
import { Type, type Value } from '../../../base/bson/value.js';
import { BsonWriter } from '../../../base/bson/writer.js';
import { bucketOf, holdsBucket, type Share } from '../../../base/keys/share.js';
import { type ClusterTime, dateOf, toTimestamp } from '../../../base/time/cluster-time.js';
import type { Found } from '../../../execution/reads/reader.js';
import type { Snapshot } from '../../../execution/reads/snapshot.js';
import { elementsOf, namespaceDocument, uuidValue } from '../../../storage/history/encoder.js';
import type { Collection } from '../../../storage/state/collection.js';
import { keyAfter, type Scanned } from '../../../storage/store/versioned-table.js';
import type { StreamPlan } from '../plan.js';

export const COPY_CHUNK_DOCUMENTS = 1000;
/** How many keys one share looks through at a time. */
const KEYS_MAX = 8192;

/** Covers the names of an event's fields, and a short `_id`. */
const FRAME_BYTES = 96;

/** Of an event that stands for the state at a time, and not for a commit. */
export const timesOf = (time: ClusterTime) => ({ clusterTime: toTimestamp(time), wallTime: dateOf(time) });

/** A stream's next documents of a collection, in the order of their keys, as of one time. */
export class Chunk {
  /** How many of its documents the copy has passed. */
  passedCount = 0;
  readonly #beforeDocument: Buffer;
  readonly #afterDocument: Buffer;
  readonly #afterKey: Buffer;

  private constructor(
    collection: Collection,
    time: ClusterTime,
    isExpanded: boolean,
    readonly rows: readonly Found[],
    readonly isLast: boolean,
  ) {
    this.#beforeDocument = elementsOf({ operationType: 'insert', ...timesOf(time) });
    this.#afterDocument = elementsOf({ ns: namespaceDocument(collection.namespace) });
    this.#afterKey = elementsOf({
      collectionUUID: isExpanded ? uuidValue(collection.uuid) : undefined,
      snapshot: true,
    });
  }

  /** It is empty only if it is the last. */
  static async read(snapshot: Snapshot, collection: Collection, after: Key, { options, features }: StreamPlan) {
    let scanned: Scanned<Found> = { rows: [], rest: { from: keyAfter(after), to: KEY_END } };
    while (scanned.rest && scanned.rows.length === 0) {
      scanned = await scanShare(snapshot, collection, scanned.rest, features.share);
    }
    return new Chunk(collection, snapshot.time, options.isExpanded, scanned.rows, !scanned.rest);
  }

  /** The `insert` that stands for one of its documents. */
  eventOf(document: Doc, token: Doc): Doc {
    const sharedBytes = this.#beforeDocument.length + this.#afterDocument.length + this.#afterKey.length;
    const tokenBytes = (token.get('_data') as string).length;
    const writer = new BsonWriter(FRAME_BYTES + sharedBytes + tokenBytes + document.byteLength);
    const start = writer.begin();
    writer.element('_id', token);
    writer.raw(this.#beforeDocument);
    writer.element('fullDocument', document);
    writer.raw(this.#afterDocument);
    writer.header(Type.object, 'documentKey');
    const keyStart = writer.begin();
    writer.element('_id', document.get('_id') as Value);
    writer.end(keyStart);
    writer.raw(this.#afterKey);
    writer.end(start);
    return Doc.read(writer.finish());
  }
}

/** A share is picked out by its keys, so that the documents of the others are not read. */
async function scanShare(
  snapshot: Snapshot,
  collection: Collection,
  span: Span,
  share: Share | undefined,
): Promise<Scanned<Found>> {
  const isOwn = (key: Key) => !share || holdsBucket(share, bucketOf(key));
  const keys =
    share && (await snapshot.scanKeys(collection, span, Math.min(share.of * COPY_CHUNK_DOCUMENTS, KEYS_MAX)));
  if (!keys) {
    const scan = { span, reverse: false, rowsMax: COPY_CHUNK_DOCUMENTS };
    const { rows, rest } = await snapshot.scan(collection, undefined, scan);
    return { rows: rows.filter(({ key }) => isOwn(key)), rest };
  }
  const own = keys.rows.filter(isOwn);
  const documents = await snapshot.fetch(collection, own);
  const rows = documents.flatMap((document, at) =>
    document ? [{ key: own[at] as Key, id: own[at] as Key, document }] : [],
  );
  const unread = own[documents.length];
  return { rows, rest: unread === undefined ? keys.rest : { from: unread, to: span.to } };
}
