import { terminatorAt, valueLength } from '../../engine/base/bson/layout.js';
import { Type } from '../../engine/base/bson/value.js';

// Reads BSON where it lies. A JavaScript object would reorder numeric field names and merge the number types, so
// what a node sends stays bytes until it is printed.

export interface RawValue {
  readonly type: number;
  readonly bytes: Buffer;
}

export interface RawField extends RawValue {
  readonly name: string;
  /** The type, the name and the value, ready to be copied into another document. */
  readonly element: Buffer;
}

/** The offset just past the zero that ends a name. */
export const pastName = (bytes: Buffer, at: number): number => terminatorAt(bytes, at) + 1;

export function pastValue(bytes: Buffer, type: number, at: number): number {
  const length = valueLength(bytes, type, at);
  if (length < 0) throw new Error(`The node sent a value of unknown BSON type ${type}.`);
  return at + length;
}

/** The fields of a document or an array, in order. Any other value has none. */
export function fieldsOf(value: RawValue | undefined): RawField[] {
  if (value?.type !== Type.object && value?.type !== Type.array) return [];
  const { bytes } = value;
  const fields: RawField[] = [];
  for (let at = 4, type = bytes[at]; type; type = bytes[at]) {
    const start = pastName(bytes, at + 1);
    const end = pastValue(bytes, type, start);
    const name = bytes.toString('utf8', at + 1, start - 1);
    fields.push({ type, name, bytes: bytes.subarray(start, end), element: bytes.subarray(at, end) });
    at = end;
  }
  return fields;
}

/** Whether the element at `at`, which begins with its type, has this name. */
export function hasName(bytes: Buffer, at: number, asciiName: string): boolean {
  for (let i = 0; i < asciiName.length; i++) if (bytes[at + 1 + i] !== asciiName.charCodeAt(i)) return false;
  return bytes[at + 1 + asciiName.length] === 0;
}

export const pastElement = (bytes: Buffer, at: number): number =>
  pastValue(bytes, bytes[at] as number, pastName(bytes, at + 1));

/** The offset of the element with this name in the document at `start`, or 0 if there is none. */
export function findElement(bytes: Buffer, start: number, asciiName: string): number {
  for (let at = start + 4; bytes[at]; at = pastElement(bytes, at)) if (hasName(bytes, at, asciiName)) return at;
  return 0;
}

/** The value of an element that `findElement` found, or undefined if it found none. */
export function valueOfElement(bytes: Buffer, at: number): RawValue | undefined {
  if (at === 0) return undefined;
  const [type, start] = [bytes[at] as number, pastName(bytes, at + 1)];
  return { type, bytes: bytes.subarray(start, pastValue(bytes, type, start)) };
}

/** One field of a document, found without decoding the others. */
export const fieldOf = (document: RawValue | undefined, asciiName: string): RawValue | undefined =>
  document?.type === Type.object
    ? valueOfElement(document.bytes, findElement(document.bytes, 0, asciiName))
    : undefined;

export const asDocument = (bytes: Buffer): RawValue => ({ type: Type.object, bytes });

/** Of a stored document, or of an event's `documentKey`, which always have one. */
export const idOf = (document: Buffer): RawValue => fieldOf(asDocument(document), '_id') as RawValue;

/** A string that two values share only if they have the same type and bytes, for use in a `Map`. */
export const identityOf = ({ type, bytes }: RawValue): string => String.fromCharCode(type) + bytes.toString('latin1');

/** Documents by the identity of their `_id`s. */
export const byId = (documents: readonly Buffer[]): Map<string, Buffer> =>
  new Map(documents.map((document) => [identityOf(idOf(document)), document]));

export function documentOf(fields: readonly RawField[]): Buffer {
  const bytes = Buffer.concat([Buffer.alloc(4), ...fields.map((field) => field.element), Buffer.alloc(1)]);
  bytes.writeInt32LE(bytes.length);
  return bytes;
}

/** A document of these names and values, in this order. */
export function documentFrom(entries: Iterable<readonly [string, RawValue]>): RawValue {
  const fields = [...entries];
  const length = fields.reduce((sum, [name, { bytes }]) => sum + 2 + Buffer.byteLength(name) + bytes.length, 5);
  const document = Buffer.allocUnsafe(length);
  let at = document.writeInt32LE(length);
  for (const [name, { type, bytes }] of fields) {
    document[at++] = type;
    at += document.write(name, at);
    document[at++] = 0;
    document.set(bytes, at);
    at += bytes.length;
  }
  document[at] = 0;
  return asDocument(document);
}

export const arrayFrom = (items: readonly RawValue[]): RawValue => ({
  type: Type.array,
  bytes: documentFrom(items.map((item, index) => [String(index), item])).bytes,
});

export const stringOf = (value: RawValue | undefined): string | undefined =>
  value?.type === Type.string ? value.bytes.toString('utf8', 4, value.bytes.length - 1) : undefined;

/** An integer, or a date in milliseconds. */
export function integerOf(value: RawValue | undefined): number | undefined {
  if (value?.type === Type.int) return value.bytes.readInt32LE();
  return value?.type === Type.long || value?.type === Type.date ? Number(value.bytes.readBigInt64LE()) : undefined;
}
