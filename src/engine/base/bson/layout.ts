import { Type } from './value.js';

// Where the parts of a BSON element lie. These functions trust their input: `validate` has seen it.

/** Buffer's own reader checks its arguments, which costs more than the read. */
export const int32At = (bytes: Buffer, at: number): number =>
  (bytes[at] as number) |
  ((bytes[at + 1] as number) << 8) |
  ((bytes[at + 2] as number) << 16) |
  ((bytes[at + 3] as number) << 24);

/** The offset of the zero that ends the C string at `at`, or the buffer's end. */
export function terminatorAt(bytes: Buffer, at: number): number {
  let end = at;
  while (bytes[end]) end++;
  return end;
}

/** The length of the value at `at`, or -1 for a type that BSON does not have. */
export function valueLength(bytes: Buffer, type: number, at: number): number {
  switch (type) {
    case Type.string:
    case Type.javascript:
    case Type.symbol:
      return 4 + int32At(bytes, at);
    case Type.object:
    case Type.array:
    case Type.javascriptWithScope:
      return int32At(bytes, at);
    case Type.int:
      return 4;
    case Type.double:
    case Type.date:
    case Type.timestamp:
    case Type.long:
      return 8;
    case Type.objectId:
      return 12;
    case Type.bool:
      return 1;
    case Type.binData:
      return 5 + int32At(bytes, at);
    case Type.decimal:
      return 16;
    case Type.null:
    case Type.undefined:
    case Type.minKey:
    case Type.maxKey:
      return 0;
    case Type.regex:
      return terminatorAt(bytes, terminatorAt(bytes, at) + 1) + 1 - at;
    case Type.dbPointer:
      return 16 + int32At(bytes, at);
    default:
      return -1;
  }
}

/** In memory of its own. `Buffer.from` would put a short copy in the shared pool, and keep all of that alive. */
export function copyOf(bytes: Buffer): Buffer {
  const copy = Buffer.allocUnsafeSlow(bytes.length);
  copy.set(bytes);
  return copy;
}
