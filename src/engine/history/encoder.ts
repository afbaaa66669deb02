import { createHash } from 'node:crypto';
import { Doc } from '../bson/document.js';
import { Binary, DateTime, Type, UUID_SUBTYPE, type Value } from '../bson/value.js';
import { BsonWriter } from '../bson/writer.js';
import { type ClusterTime, toTimestamp } from '../cluster-time.js';
import type { Write, WriteId } from '../journal/record.js';
import { collectionOf, databaseOf, type Namespace } from '../namespace.js';
import type { Collection } from '../state/collection.js';
import { OPERATION_BITS, type OperationName, operationTypeOf, type StoredEvent } from './event.js';
import { formatToken, originOf, TokenKind } from './token.js';

/** MongoDB names a session's user by a digest, and this is that of no user. */
const ANONYMOUS_UID = new Binary(0, createHash('sha256').digest());

/** Covers the token, the times, the session and the names of the fields. */
const FRAME_BYTES = 320;

export const uuidValue = (uuid: Buffer | undefined): Binary | undefined => uuid && new Binary(UUID_SUBTYPE, uuid);

export const namespaceDocument = (namespace: Namespace): Doc =>
  Doc.from({ db: databaseOf(namespace), coll: collectionOf(namespace) || undefined });

/** What all events about one subject share. */
interface Subject {
  readonly namespace: Namespace;
  readonly origin: string;
  readonly ns: Doc;
}

const SUBJECTS = new WeakMap<Collection, Subject & { readonly expansion: Doc }>();

function subjectOf(collection: Collection) {
  let subject = SUBJECTS.get(collection);
  if (!subject) {
    const { namespace, uuid } = collection;
    const expansion = Doc.from({ collectionUUID: uuidValue(uuid) }).detach();
    subject = { namespace, origin: originOf(namespace), ns: namespaceDocument(namespace).detach(), expansion };
    SUBJECTS.set(collection, subject);
  }
  return subject;
}

/** Encodes the events of one commit, in order. */
export class EventEncoder {
  #index = 0;
  readonly #session: readonly [lsid: Doc, txnNumber: bigint] | undefined;

  constructor(
    private readonly clusterId: string,
    private readonly time: ClusterTime,
    private readonly wallMs: number,
    transaction: WriteId | undefined,
  ) {
    if (!transaction) return;
    const lsid = Doc.from({ id: uuidValue(Buffer.from(transaction.session, 'hex')), uid: ANONYMOUS_UID });
    this.#session = [lsid.detach(), BigInt(transaction.txnNumber)];
  }

  write(collection: Collection, write: Write): StoredEvent {
    const { kind, document, description, disambiguatedPaths, before } = write;
    const subject = subjectOf(collection);
    const fullDocument = kind === 'insert' || kind === 'replace' ? document : undefined;
    const after = kind === 'update' && before ? document : undefined;
    const bodyBytes = ((fullDocument ?? description)?.byteLength ?? 0) + subject.ns.byteLength;
    const expansion =
      disambiguatedPaths?.isEmpty === false
        ? subject.expansion.with('disambiguatedPaths', disambiguatedPaths)
        : subject.expansion;
    return this.#encode(kind, subject, expansion, bodyBytes, before, after, (writer) => {
      if (fullDocument) writer.element('fullDocument', fullDocument);
      writer.element('ns', subject.ns);
      writer.header(Type.object, 'documentKey');
      const start = writer.begin();
      writer.element('_id', document.get('_id') as Value);
      writer.end(start);
      if (description) writer.element('updateDescription', description);
    });
  }

  schema(operation: OperationName, namespace: Namespace, expansion: Doc, to?: Namespace): StoredEvent {
    const subject = { namespace, origin: originOf(namespace, to), ns: namespaceDocument(namespace) };
    return this.#encode(operation, subject, expansion, 0, undefined, undefined, (writer) => {
      writer.element('ns', subject.ns);
      if (to) writer.element('to', namespaceDocument(to));
    });
  }

  #encode(
    name: OperationName,
    { namespace, origin }: Subject,
    expansion: Doc,
    bodyBytes: number,
    before: Doc | undefined,
    after: Doc | undefined,
    writeBody: (writer: BsonWriter) => void,
  ): StoredEvent {
    const { time, clusterId } = this;
    const index = this.#index++;
    const operation = OPERATION_BITS[name];
    const writer = new BsonWriter(FRAME_BYTES + bodyBytes + (this.#session ? FRAME_BYTES / 2 : 0));
    writer.float64(time);
    writer.int32(index);
    writer.int32(operation);
    writer.int32(before?.byteLength ?? 0);
    writer.int32(after?.byteLength ?? 0);

    const start = writer.begin();
    writer.header(Type.object, '_id');
    const tokenStart = writer.begin();
    writer.element('_data', formatToken({ time, index, kind: TokenKind.event, fragment: 0, clusterId, origin }));
    writer.end(tokenStart);
    if (this.#session) {
      writer.element('lsid', this.#session[0]);
      writer.element('txnNumber', this.#session[1]);
    }
    writer.element('operationType', operationTypeOf(name));
    writer.element('clusterTime', toTimestamp(time));
    writer.element('wallTime', new DateTime(BigInt(this.wallMs)));
    writeBody(writer);
    writer.end(start);
    expansion.writeTo(writer);
    return { time, index, operation, namespace, bytes: writer.finish(), start: 0, before, after };
  }
}
