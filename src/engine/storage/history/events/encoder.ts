import { createHash } from 'node:crypto';
import { Doc, type Fields } from '../../../base/bson/document.js';
import { Slab } from '../../../base/bson/slab.js';
import { Binary, Type, UUID_SUBTYPE, type Value } from '../../../base/bson/value.js';
import { BsonWriter } from '../../../base/bson/writer.js';
import { encode } from '../../../base/codec.js';
import { bucketOfHash, documentHashOf } from '../../../base/keys/partition.js';
import { collectionOf, databaseOf, type Namespace } from '../../../base/namespace.js';
import type { Origin } from '../../../base/origin.js';
import { type ClusterTime, toTimestamp } from '../../../base/time/cluster-time.js';
import type { Definition, Write, WriteId } from '../../journal/record.js';
import type { Collection } from '../../state/collection.js';
import { movePosition, originOf, TOKEN_TEXT_AT, TokenKind, tokenDocument } from '../token.js';
import { definitionDocument } from './definition.js';
import {
  EVENT_HEADER_BYTES,
  OPERATION_BITS,
  type OperationName,
  operationTypeOf,
  PATCHED_BIT,
  type StoredEvent,
} from './event.js';

/** MongoDB names a session's user by a digest, and this is that of no user. */
const ANONYMOUS_UID = new Binary(0, createHash('sha256').digest());
const UUID_DIGITS = 32;
/** Of `lsid` and `txnNumber` together. */
const SESSION_BYTES = 97;

/** Covers the header, the token, the times, a short `_id` and the expansion. */
const FRAME_BYTES = 320;

export const uuidValue = (uuid: Buffer | undefined): Binary | undefined => uuid && new Binary(UUID_SUBTYPE, uuid);

export const namespaceDocument = (namespace: Namespace): Doc =>
  Doc.from({ db: databaseOf(namespace), coll: collectionOf(namespace) || undefined });

/** The elements that all events about one subject partition, encoded. */
interface Subject {
  readonly namespace: Namespace;
  /** `_id`, with a token whose position is yet to be set. */
  readonly token: Buffer;
  /** `ns`, and a rename's `to`. */
  readonly names: Buffer;
  readonly expansion: Doc;
}

/** The fields as they lie inside a document. */
export const elementsOf = (fields: Fields): Buffer => Doc.from(fields).detach().toBytes().subarray(4, -1);

function subjectOf(clusterId: string, namespace: Namespace, expansion: Doc, to?: Namespace): Subject {
  const origin = originOf(namespace, to);
  const token = tokenDocument({ time: 0, index: 0, kind: TokenKind.event, fragment: 0, clusterId, origin });
  const names = elementsOf({ ns: namespaceDocument(namespace), to: to && namespaceDocument(to) });
  return { namespace, token: elementsOf({ _id: token }), names, expansion: expansion.detach() };
}

const SUBJECTS = new WeakMap<Collection, Subject>();

const TYPE_ELEMENTS = Object.fromEntries(
  Object.keys(OPERATION_BITS).map((name) => [
    name,
    elementsOf({ operationType: operationTypeOf(name as OperationName) }),
  ]),
) as Record<OperationName, Buffer>;

/** Apply cannot refuse an event. Each of its parts is within a limit, but together they may pass that of a document. */
const EVENTS = new Slab(Number.POSITIVE_INFINITY);
/** Images expire, and are written, apart from their events. */
const [IMAGES, ORIGINS] = [new Slab(), new Slab()];

/** What an event's header says. */
interface Labels extends Pick<StoredEvent, 'isPatched' | 'before' | 'after'> {
  readonly name: OperationName;
  readonly keyHash: number;
}

/** Encodes the events of one commit, in order. */
export class EventEncoder {
  #index = 0;
  /** Where the event that is being written begins. */
  #start = 0;
  readonly #session: Buffer | undefined;
  readonly #origin: Origin | undefined;

  constructor(
    private readonly clusterId: string,
    private readonly time: ClusterTime,
    private readonly wallMs: number,
    transaction: WriteId | undefined,
    origin: Origin | undefined,
  ) {
    this.#origin = origin && ORIGINS.keep(origin);
    if (!transaction) return;
    const digest = transaction.session.slice(UUID_DIGITS);
    const writer = new BsonWriter(SESSION_BYTES);
    writer.header(Type.object, 'lsid');
    const start = writer.begin();
    writer.element('id', new Binary(UUID_SUBTYPE, Buffer.from(transaction.session.slice(0, UUID_DIGITS), 'hex')));
    writer.element('uid', digest ? new Binary(0, Buffer.from(digest, 'base64url')) : ANONYMOUS_UID);
    writer.end(start);
    writer.element('txnNumber', BigInt(transaction.txnNumber));
    this.#session = writer.finish();
  }

  write(collection: Collection, write: Write): StoredEvent {
    const { kind, key, document, description } = write;
    const subject = SUBJECTS.get(collection) ?? this.#remember(collection);
    const fullDocument = kind === 'insert' || kind === 'replace' ? document : undefined;
    const isPatched = collection.keepsImages && write.imageBase !== undefined;
    const before = collection.keepsImages ? write.before : undefined;
    const after = kind === 'update' && before && !isPatched ? document : undefined;
    const labels = { name: kind, keyHash: documentHashOf(key), isPatched, before, after };
    const writer = this.#begin(labels, subject, (fullDocument ?? description)?.byteLength ?? 0);
    if (fullDocument) writer.element('fullDocument', fullDocument);
    writer.raw(subject.names);
    writer.header(Type.object, 'documentKey');
    const start = writer.begin();
    writer.element('_id', document.get('_id') as Value);
    writer.end(start);
    if (description) writer.element('updateDescription', description);
    return this.#end(writer, labels, subject, expansionFor(write, subject, isPatched));
  }

  /** @param definition Of the collection after the event, unless that is gone. */
  schema(name: OperationName, namespace: Namespace, fields: Doc, to?: Namespace, definition?: Definition): StoredEvent {
    // A commit of format 1 must give the same bytes as it did under that format, or nodes would cut segments differently.
    const expansion = definition && this.#origin ? fields.with('definition', definitionDocument(definition)) : fields;
    const subject = subjectOf(this.clusterId, namespace, expansion, to);
    const labels = { name, keyHash: 0, isPatched: false, before: undefined, after: undefined };
    const writer = this.#begin(labels, subject, 0);
    writer.raw(subject.names);
    return this.#end(writer, labels, subject, expansion);
  }

  #remember(collection: Collection): Subject {
    const subject = subjectOf(
      this.clusterId,
      collection.namespace,
      Doc.from({ collectionUUID: uuidValue(collection.uuid) }),
    );
    SUBJECTS.set(collection, subject);
    return subject;
  }

  /** Writes the header, and the fields that every event has. */
  #begin({ name, keyHash, isPatched, before, after }: Labels, subject: Subject, bodyBytes: number): BsonWriter {
    const writer = EVENTS.writerFor(FRAME_BYTES + subject.names.length + bodyBytes + (this.#session?.length ?? 0));
    this.#start = writer.length;
    writer.float64(this.time);
    writer.int32(this.#index);
    writer.int32(OPERATION_BITS[name] | (isPatched ? PATCHED_BIT : 0) | (bucketOfHash(keyHash) << 16));
    writer.int32(before?.byteLength ?? 0);
    writer.int32(after?.byteLength ?? 0);
    writer.begin();
    writer.raw(subject.token);
    if (this.#session) writer.raw(this.#session);
    writer.raw(TYPE_ELEMENTS[name]);
    writer.element('clusterTime', toTimestamp(this.time));
    writer.header(Type.date, 'wallTime');
    writer.int32(this.wallMs % 2 ** 32);
    writer.int32(Math.floor(this.wallMs / 2 ** 32));
    return writer;
  }

  #end(writer: BsonWriter, labels: Labels, { namespace }: Subject, expansion: Doc): StoredEvent {
    const { name, keyHash, isPatched, before, after } = labels;
    const start = this.#start;
    writer.end(start + EVENT_HEADER_BYTES);
    expansion.writeTo(writer);
    const bytes = writer.buffer;
    const event = {
      time: this.time,
      index: this.#index++,
      operation: OPERATION_BITS[name],
      bucket: bucketOfHash(keyHash),
      fingerprint: keyHash & 0xffff,
      namespace,
      bytes,
      start,
      before: before && IMAGES.keep(before),
      after: after && IMAGES.keep(after),
      isPatched,
      origin: this.#origin,
    };
    movePosition(bytes, start + EVENT_HEADER_BYTES + TOKEN_TEXT_AT, event);
    return event;
  }
}

function expansionFor({ disambiguatedPaths, patch, imageBase }: Write, subject: Subject, isPatched: boolean): Doc {
  const hasPaths = disambiguatedPaths?.isEmpty === false;
  const expansion = hasPaths ? subject.expansion.with('disambiguatedPaths', disambiguatedPaths) : subject.expansion;
  if (!isPatched) return expansion;
  return expansion.with('base', BigInt(imageBase as ClusterTime)).with('patch', new Binary(0, encode(patch)));
}
