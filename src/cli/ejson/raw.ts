/**
 * Reads BSON where it lies. A JavaScript object would reorder numeric field names and merge the number types, so
 * what a node sends stays bytes until it is printed.
 */

export const TYPE = {
  double: 1,
  string: 2,
  document: 3,
  array: 4,
  binary: 5,
  undefined: 6,
  objectId: 7,
  boolean: 8,
  date: 9,
  null: 10,
  regex: 11,
  dbPointer: 12,
  code: 13,
  symbol: 14,
  codeWithScope: 15,
  int32: 16,
  timestamp: 17,
  int64: 18,
  decimal: 19,
  maxKey: 127,
  minKey: 255,
} as const;

export interface RawValue {
  readonly type: number;
  readonly bytes: Buffer;
}

export interface RawField extends RawValue {
  readonly name: string;
  /** The type, the name and the value, ready to be copied into another document. */
  readonly element: Buffer;
}

/** As `readInt32LE`, without the argument checks that would dominate a replay. */
export const int32At = (bytes: Buffer, at: number): number =>
  (bytes[at] as number) |
  ((bytes[at + 1] as number) << 8) |
  ((bytes[at + 2] as number) << 16) |
  ((bytes[at + 3] as number) << 24);

/** The offset just past the zero that ends a name. */
export function pastName(bytes: Buffer, at: number): number {
  let end = at;
  while (bytes[end]) end++;
  return end + 1;
}

export function pastValue(bytes: Buffer, type: number, at: number): number {
  switch (type) {
    case TYPE.undefined:
    case TYPE.null:
    case TYPE.minKey:
    case TYPE.maxKey:
      return at;
    case TYPE.boolean:
      return at + 1;
    case TYPE.int32:
      return at + 4;
    case TYPE.double:
    case TYPE.date:
    case TYPE.timestamp:
    case TYPE.int64:
      return at + 8;
    case TYPE.objectId:
      return at + 12;
    case TYPE.decimal:
      return at + 16;
    case TYPE.document:
    case TYPE.array:
    case TYPE.codeWithScope:
      return at + int32At(bytes, at);
    case TYPE.string:
    case TYPE.code:
    case TYPE.symbol:
      return at + 4 + int32At(bytes, at);
    case TYPE.binary:
      return at + 5 + int32At(bytes, at);
    case TYPE.dbPointer:
      return at + 16 + int32At(bytes, at);
    case TYPE.regex:
      return pastName(bytes, pastName(bytes, at));
    default:
      throw new Error(`The node sent a value of unknown BSON type ${type}.`);
  }
}

/** The fields of a document or an array, in order. Any other value has none. */
export function fieldsOf(value: RawValue | undefined): RawField[] {
  if (value?.type !== TYPE.document && value?.type !== TYPE.array) return [];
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

function hasNameAt(bytes: Buffer, at: number, asciiName: string): boolean {
  for (let i = 0; i < asciiName.length; i++) if (bytes[at + i] !== asciiName.charCodeAt(i)) return false;
  return bytes[at + asciiName.length] === 0;
}

/** One field of a document, found without decoding the others. */
export function fieldOf(document: RawValue | undefined, asciiName: string): RawValue | undefined {
  if (document?.type !== TYPE.document) return undefined;
  const { bytes } = document;
  for (let at = 4, type = bytes[at]; type; type = bytes[at]) {
    const start = pastName(bytes, at + 1);
    const end = pastValue(bytes, type, start);
    if (hasNameAt(bytes, at + 1, asciiName)) return { type, bytes: bytes.subarray(start, end) };
    at = end;
  }
  return undefined;
}

export const asDocument = (bytes: Buffer): RawValue => ({ type: TYPE.document, bytes });

export function documentOf(fields: readonly RawField[]): Buffer {
  const bytes = Buffer.concat([Buffer.alloc(4), ...fields.map((field) => field.element), Buffer.alloc(1)]);
  bytes.writeInt32LE(bytes.length);
  return bytes;
}

export const stringOf = (value: RawValue | undefined): string | undefined =>
  value?.type === TYPE.string ? value.bytes.toString('utf8', 4, value.bytes.length - 1) : undefined;

/** An integer, or a date in milliseconds. */
export function integerOf(value: RawValue | undefined): number | undefined {
  if (value?.type === TYPE.int32) return value.bytes.readInt32LE();
  return value?.type === TYPE.int64 || value?.type === TYPE.date ? Number(value.bytes.readBigInt64LE()) : undefined;
}
