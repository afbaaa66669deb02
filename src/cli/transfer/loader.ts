import { type ClientSession, type Db, type Document, Long, type MongoClient, ObjectId } from 'mongodb';
import {
  BATCH_BYTES_MAX,
  BATCH_DOCUMENTS_MAX,
  insertCommand,
  replaceCommand,
  sendWrite,
} from '../client/raw-writes.js';
import { whileUnavailable } from '../client/retry.js';
import { asDocument, documentFrom, fieldOf, fieldsOf } from '../ejson/raw.js';
import { rawOf } from '../ejson/values.js';
import { SERVER_CODE, serverCodeOf } from '../failure.js';
import type { CollectionName } from '../input/namespace.js';
import { BadLine, type NumberedDocument } from './document-reader.js';

/** Long enough for a node to restart, or for a cluster to replace a leader. */
const RETRY_FOR_MS = 30_000;

/**
 * Stores documents in their order, so that those stored are always the first so many.
 *
 * One batch is sent at a time, and the next gathers meanwhile. A slow input is thus stored as it comes, and a fast one
 * in full batches.
 */
export class Loader {
  inserted = 0;
  replaced = 0;
  /** The line of the last document that is known to be stored. */
  lastLine = 0;
  /** A batch that was sent and never answered, so that any part of it may be stored. */
  unconfirmed: readonly NumberedDocument[] = [];

  readonly #database: Db;
  readonly #session: ClientSession;
  readonly #failure = new AbortController();
  /** Only the last may still be added to. */
  readonly #batches: { documents: NumberedDocument[]; bytes: number }[] = [];
  #sending: Promise<void> | undefined;
  #batchNumber = 0;

  constructor(
    client: MongoClient,
    private readonly name: CollectionName,
    private readonly upserts: boolean,
  ) {
    this.#database = client.db(name.database);
    this.#session = client.startSession({ causalConsistency: false });
  }

  /** Aborts with the error that stopped the loader. */
  get failed(): AbortSignal {
    return this.#failure.signal;
  }

  add(document: NumberedDocument): void {
    const batch = this.#batches.at(-1);
    if (batch && batch.bytes < BATCH_BYTES_MAX && batch.documents.length < BATCH_DOCUMENTS_MAX) {
      batch.documents.push(document);
      batch.bytes += document.bytes.length;
    } else this.#batches.push({ documents: [document], bytes: document.bytes.length });
  }

  /** Starts to send what was added. Resolves once at most one batch is waiting. */
  async send(): Promise<void> {
    this.#sendNext();
    while (this.#sending && this.#batches.length > 1) await this.#sending;
  }

  /** Resolves once everything added is stored, or the loader has failed. */
  async drain(): Promise<void> {
    this.#sendNext();
    while (this.#sending) await this.#sending;
  }

  #sendNext(): void {
    const batch = this.#sending || this.failed.aborted ? undefined : this.#batches.shift();
    if (!batch) return;
    this.#sending = this.#store(batch.documents)
      .catch((error) => this.#failure.abort(error))
      .then(() => {
        this.#sending = undefined;
        this.#sendNext();
      });
  }

  async #store(batch: readonly NumberedDocument[]): Promise<void> {
    // With its number, a batch is applied once however often it is sent.
    const command = { ...this.#commandFor(batch), txnNumber: Long.fromNumber(++this.#batchNumber) };
    const attempt = () => sendWrite(this.#database, command, { session: this.#session });
    const reply = await whileUnavailable(RETRY_FOR_MS, attempt).catch((error) => {
      if (serverCodeOf(error) !== SERVER_CODE.Unauthorized) this.unconfirmed = batch;
      throw error;
    });
    const [refusal] = reply.writeErrors ?? [];
    const stored = refusal?.index ?? batch.length;
    const inserted = this.upserts ? (reply.upserted?.length ?? 0) : stored;
    this.inserted += inserted;
    this.replaced += stored - inserted;
    this.lastLine = batch[stored - 1]?.line ?? this.lastLine;
    if (!refusal) return;
    const isRepeat = refusal.code === SERVER_CODE.DuplicateKey && refusal.errmsg.includes('index: _id_ ');
    const hint = isRepeat ? 'To replace the documents that are there already, add --upsert.' : undefined;
    throw new BadLine((batch[stored] as NumberedDocument).line, refusal.errmsg, hint);
  }

  #commandFor(batch: readonly NumberedDocument[]): Document {
    const documents = batch.map(({ bytes }) => bytes);
    if (this.upserts) return replaceCommand(this.name.collection, documents.map(withId), true);
    return insertCommand(this.name.collection, documents);
  }
}

function withId(bytes: Buffer): Buffer {
  const document = asDocument(bytes);
  if (fieldOf(document, '_id')) return bytes;
  const fields = fieldsOf(document).map((field) => [field.name, field] as const);
  return documentFrom([['_id', rawOf(new ObjectId())], ...fields]).bytes;
}
