import { Doc } from '../../../base/bson/document.js';
import { Type, type Value } from '../../../base/bson/value.js';
import { BsonWriter } from '../../../base/bson/writer.js';
import { type ClusterTime, dateOf, toTimestamp } from '../../../base/time/cluster-time.js';
import type { Found } from '../../../execution/reads/reader.js';
import type { Predicate } from '../../../query/match/compile.js';
import { elementsOf, namespaceDocument, uuidValue } from '../../../storage/history/events/encoder.js';
import type { StreamPlan } from '../plan.js';
import type { DocumentSource, Rows } from './source.js';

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
  /** The filter of a live query. */
  readonly matches: Predicate | undefined;
  readonly rows: readonly Found[];
  readonly isLast: boolean;

  constructor({ collection, snapshot }: DocumentSource, { rows, isLast }: Rows, { options, live }: StreamPlan) {
    this.rows = rows;
    this.isLast = isLast;
    this.matches = live?.predicateFor(collection);
    this.#beforeDocument = elementsOf({ operationType: 'insert', ...timesOf(snapshot.time) });
    this.#afterDocument = elementsOf({ ns: namespaceDocument(collection.namespace) });
    this.#afterKey = elementsOf({
      collectionUUID: options.isExpanded ? uuidValue(collection.uuid) : undefined,
      snapshot: true,
      live: live && 'enter',
    });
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
