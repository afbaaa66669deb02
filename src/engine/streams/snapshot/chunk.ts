import { Doc } from '../../bson/document.js';
import { KEY_END, type Key } from '../../bson/key.js';
import { Type, type Value } from '../../bson/value.js';
import { BsonWriter } from '../../bson/writer.js';
import { type ClusterTime, dateOf, toTimestamp } from '../../cluster-time.js';
import { elementsOf, namespaceDocument, uuidValue } from '../../history/encoder.js';
import type { Found } from '../../reads/reader.js';
import type { Snapshot } from '../../reads/snapshot.js';
import type { Collection } from '../../state/collection.js';
import { keyAfter } from '../../store/versioned-table.js';

export const COPY_CHUNK_DOCUMENTS = 1000;

/** Covers the names of an event's fields, and a short `_id`. */
const FRAME_BYTES = 96;

/** Of an event that stands for the state at a time, and not for a commit. */
export const timesOf = (time: ClusterTime) => ({ clusterTime: toTimestamp(time), wallTime: dateOf(time) });

/** The next documents of a collection, in the order of their keys, as of one time. */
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

  static async read(snapshot: Snapshot, collection: Collection, after: Key, isExpanded: boolean) {
    const scan = { span: { from: keyAfter(after), to: KEY_END }, reverse: false, rowsMax: COPY_CHUNK_DOCUMENTS };
    let { rows, rest } = await snapshot.scan(collection, undefined, scan);
    // A scan comes back empty from a stretch of documents that are all newer than its time.
    while (rest && rows.length === 0)
      ({ rows, rest } = await snapshot.scan(collection, undefined, { ...scan, span: rest }));
    return new Chunk(collection, snapshot.time, isExpanded, rows, !rest);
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
