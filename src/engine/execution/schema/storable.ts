import { ObjectId as IdSource } from 'bson';
import { Doc } from '../../base/bson/document.js';
import { formatValue } from '../../base/bson/format.js';
import { int32At, terminatorAt, valueLength } from '../../base/bson/layout.js';
import { validateDocument } from '../../base/bson/validate.js';
import {
  isArray,
  ObjectId,
  Regex,
  type Timestamp,
  Type,
  typeName,
  UNDEFINED,
  type Value,
} from '../../base/bson/value.js';
import { BsonWriter } from '../../base/bson/writer.js';
import { CommandError } from '../../base/errors.js';
import { DOCUMENT_BYTES_MAX, DOCUMENT_DEPTH_MAX } from '../../base/limits.js';
import type { Collection } from '../../storage/state/collection.js';

/** A level of nesting takes at least a type, a terminator, a length and another terminator. */
const LEVEL_BYTES_MIN = 7;
/** A longer duplicate key is only quoted in the message, so that the error fits a reply and a session's record. */
const REPORTED_KEY_BYTES_MAX = 1024 * 1024;
const ID_NAME = Buffer.from('_id\0').readInt32LE();

/** A new or changed document as it will be stored: `_id` first, generated if missing, and within the limits. */
export function storable(document: Doc): Doc {
  const stored =
    document.isEmpty || document.byteLength < 10 || !beginsWithId(document) ? withIdFirst(document) : document;
  const bytes = stored.toBytes();
  if (bytes.length > DOCUMENT_BYTES_MAX) {
    throw new CommandError(
      'BSONObjectTooLarge',
      `A document of ${bytes.length} bytes exceeds the limit of ${DOCUMENT_BYTES_MAX}`,
    );
  }
  if (bytes.length > LEVEL_BYTES_MIN * DOCUMENT_DEPTH_MAX) validateDocument(bytes, 0, bytes.length, DOCUMENT_DEPTH_MAX);
  return stored;
}

const beginsWithId = (document: Doc): boolean => document.toBytes().readInt32LE(5) === ID_NAME;

function withIdFirst(document: Doc): Doc {
  const id = document.get('_id');
  const head = Doc.from({ _id: id === undefined ? new ObjectId(Buffer.from(new IdSource().id)) : id }).toBytes();
  // The other fields are copied as bytes, since decoding a long array only to encode it again takes far longer.
  const bytes = document.toBytes();
  const writer = new BsonWriter(head.length + bytes.length);
  writer.raw(head, 0, head.length - 1);
  for (let at = 4, type = bytes[at]; type; type = bytes[at]) {
    const valueAt = terminatorAt(bytes, at + 1) + 1;
    const end = valueAt + valueLength(bytes, type, valueAt);
    if (int32At(bytes, at + 1) !== ID_NAME) writer.raw(bytes, at, end);
    at = end;
  }
  writer.end(0);
  return Doc.read(writer.finish());
}

/** Replaces each top-level `Timestamp(0, 0)` of a new document with the present time, as MongoDB does. */
export function withTimestamps(document: Doc, now: () => Timestamp): Doc {
  const bytes = document.toBytes();
  let result: Buffer | undefined;
  for (let at = 4, type = bytes[at]; type; type = bytes[at]) {
    const valueAt = terminatorAt(bytes, at + 1) + 1;
    if (type === Type.timestamp && bytes.readBigInt64LE(valueAt) === 0n && bytes.readInt32LE(at + 1) !== ID_NAME) {
      const { seconds, increment } = now();
      result ??= Buffer.from(bytes);
      result.writeUInt32LE(increment, valueAt);
      result.writeUInt32LE(seconds, valueAt + 4);
    }
    at = valueAt + valueLength(bytes, type, valueAt);
  }
  return result ? Doc.read(result) : document;
}

export function checkId(id: Value): void {
  if (isArray(id) || id instanceof Regex || id === UNDEFINED) {
    throw new CommandError('InvalidIdField', `The '_id' value cannot be of type ${typeName(id)}`);
  }
  const [name] = id instanceof Doc ? (id.fields.find(([field]) => /^\$(?!(ref|id|db)$)/.test(field)) ?? []) : [];
  if (name) {
    throw new CommandError(
      'DollarPrefixedFieldName',
      `_id fields may not contain '$'-prefixed fields: ${formatValue(name)}`,
    );
  }
}

export function duplicateKey(
  { namespace }: Collection,
  index: { name: string; keyPattern: Doc },
  keyValue: Doc,
): CommandError {
  const message = `E11000 duplicate key error collection: ${namespace} index: ${index.name} dup key: ${formatValue(keyValue)}`;
  return new CommandError('DuplicateKey', message, {
    keyPattern: index.keyPattern,
    keyValue: keyValue.byteLength <= REPORTED_KEY_BYTES_MAX ? keyValue : undefined,
  });
}
