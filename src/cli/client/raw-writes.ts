import type { Db, Document, RunCommandOptions } from 'mongodb';
import { DocumentSequence } from 'mongodb/lib/cmap/commands.js';
import { Type } from '../../engine/base/bson/value.js';
import { arrayFrom, asDocument, documentFrom, idOf, pastName, pastValue, type RawValue } from '../ejson/raw.js';
import { rawOf } from '../ejson/values.js';

// Write commands whose documents stay bytes, because a JavaScript object would change their types and field order.

/** A batch is closed at these bounds. With one more document of the largest size it still fits in a message. */
export const BATCH_BYTES_MAX = 4 * 1024 * 1024;
export const BATCH_DOCUMENTS_MAX = 20_000;

const DOLLAR = '$'.charCodeAt(0);
const [TRUE, FALSE, ONE] = [rawOf(true), rawOf(false), rawOf(1)];

export interface WriteError {
  readonly index: number;
  readonly code: number;
  readonly errmsg: string;
}

export interface WriteReply {
  readonly n: number;
  readonly upserted?: readonly unknown[];
  readonly writeErrors?: readonly WriteError[];
}

export function* inBatches<Item>(items: readonly Item[], bytesOf: (item: Item) => number): Generator<Item[]> {
  let start = 0;
  let bytes = 0;
  for (let end = 1; end <= items.length; end++) {
    bytes += bytesOf(items[end - 1] as Item);
    if (bytes < BATCH_BYTES_MAX && end - start < BATCH_DOCUMENTS_MAX && end < items.length) continue;
    yield items.slice(start, end);
    [start, bytes] = [end, 0];
  }
}

function sequenceOf(field: string, documents: readonly Buffer[]): DocumentSequence {
  const sequence = new DocumentSequence(field);
  for (const document of documents) sequence.push(document, document);
  return sequence;
}

function hasField(document: Buffer, test: (type: number, nameAt: number, valueAt: number) => boolean): boolean {
  for (let at = 4, type = document[at]; type; type = document[at]) {
    const valueAt = pastName(document, at + 1);
    if (test(type, at + 1, valueAt)) return true;
    at = pastValue(document, type, valueAt);
  }
  return false;
}

/** A server replaces an empty timestamp with the present time unless it is told not to. Older servers refuse that option, so it is sent only when a document needs it. */
function keepingTimestamps(documents: readonly Buffer[]): Document {
  const hasEmptyOne = (document: Buffer) =>
    hasField(document, (type, _, valueAt) => type === Type.timestamp && document.readBigInt64LE(valueAt) === 0n);
  return documents.some(hasEmptyOne) ? { bypassEmptyTsReplacement: true } : {};
}

const single = (name: string, value: RawValue): RawValue => documentFrom([[name, value]]);

/** Under `$eq`, an `_id` that looks like an operator stays data. */
const filterOn = (id: RawValue): RawValue => single('_id', single('$eq', id));

/** A replacement may not have a name that begins with `$`, though a stored document may. A pipeline can write one. */
function replacementBy(document: Buffer): RawValue {
  if (!hasField(document, (_, nameAt) => document[nameAt] === DOLLAR)) return asDocument(document);
  return arrayFrom([single('$replaceWith', single('$literal', asDocument(document)))]);
}

export const insertCommand = (collection: string, documents: readonly Buffer[]): Document => ({
  insert: collection,
  documents: sequenceOf('documents', documents),
  ...keepingTimestamps(documents),
});

/** Puts each document in place of the one that has its `_id`. */
export function replaceCommand(collection: string, documents: readonly Buffer[], upsert: boolean): Document {
  const statementOf = (document: Buffer) =>
    documentFrom([
      ['q', filterOn(idOf(document))],
      ['u', replacementBy(document)],
      ['upsert', upsert ? TRUE : FALSE],
    ]).bytes;
  return {
    update: collection,
    updates: sequenceOf('updates', documents.map(statementOf)),
    ...keepingTimestamps(documents),
  };
}

export function deleteCommand(collection: string, ids: readonly RawValue[]): Document {
  const statementOf = (id: RawValue) =>
    documentFrom([
      ['q', filterOn(id)],
      ['limit', ONE],
    ]).bytes;
  return { delete: collection, deletes: sequenceOf('deletes', ids.map(statementOf)) };
}

/** Resolves with the errors of single statements. Rejects if the command failed, or may not be durable. */
export const sendWrite = (database: Db, command: Document, options?: RunCommandOptions): Promise<WriteReply> =>
  database.command(command, options) as Promise<WriteReply>;
