import { BSON } from 'mongodb';
import { Type } from '../../engine/base/bson/value.js';
import { asDocument, documentFrom, fieldOf, fieldsOf, type RawValue } from './raw.js';

/** A document that keeps its fields in order, which an object does not. The driver serializes it as it stands. */
export type Fields = Map<string, unknown>;

export const isFields = (value: unknown): value is Fields => value instanceof Map;

/** Bytes as a value that can stand in a command, with the order of its fields and the types of its numbers. */
export function toDriverValue(value: RawValue): unknown {
  if (value.type === Type.object) return toFields(value);
  if (value.type === Type.array) return fieldsOf(value).map(toDriverValue);
  return BSON.deserialize(documentFrom([['v', value]]).bytes, { promoteValues: false, bsonRegExp: true }).v;
}

export const toFields = (document: RawValue | undefined): Fields =>
  new Map(fieldsOf(document).map((field) => [field.name, toDriverValue(field)]));

/** An `_id` for a filter. JavaScript cannot hold every date, and a filter that was changed would miss its document. */
export function toDriverId(id: RawValue): unknown {
  const value = toDriverValue(id);
  if ((id.type !== Type.date && id.type !== Type.object) || rawOf(value).bytes.equals(id.bytes)) return value;
  throw new Error('An _id holds a date too far away, or a deprecated type, and the driver cannot ask for it.');
}

/** The bytes of a value that the driver can serialize. */
export const rawOf = (value: unknown): RawValue =>
  fieldOf(asDocument(Buffer.from(BSON.serialize({ v: value }))), 'v') as RawValue;
