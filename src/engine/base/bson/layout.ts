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

const UNKNOWN = -1;
/** By type: the bytes that a value has besides those that its own length prefix counts, if it has one. */
const FIXED_BYTES = new Int8Array(256).fill(UNKNOWN);
const HAS_PREFIX = new Uint8Array(256);

for (const [types, fixedBytes, hasPrefix] of [
  [[Type.null, Type.undefined, Type.minKey, Type.maxKey], 0, false],
  [[Type.bool], 1, false],
  [[Type.int], 4, false],
  [[Type.double, Type.date, Type.timestamp, Type.long], 8, false],
  [[Type.objectId], 12, false],
  [[Type.decimal], 16, false],
  [[Type.object, Type.array, Type.javascriptWithScope], 0, true],
  [[Type.string, Type.javascript, Type.symbol], 4, true],
  [[Type.binData], 5, true],
  [[Type.dbPointer], 16, true],
] as const) {
  for (const type of types) [FIXED_BYTES[type], HAS_PREFIX[type]] = [fixedBytes, Number(hasPrefix)];
}

/** The length of the value at `at`, or -1 for a type that BSON does not have. Every scan calls it for every field. */
export function valueLength(bytes: Buffer, type: number, at: number): number {
  const fixedBytes = FIXED_BYTES[type] as number;
  if (HAS_PREFIX[type] === 1) return fixedBytes + int32At(bytes, at);
  return fixedBytes !== UNKNOWN || type !== Type.regex ? fixedBytes : regexLength(bytes, at);
}

const regexLength = (bytes: Buffer, at: number): number => terminatorAt(bytes, terminatorAt(bytes, at) + 1) + 1 - at;

/** In memory of its own. `Buffer.from` would put a short copy in the shared pool, and keep all of that alive. */
export function copyOf(bytes: Buffer): Buffer {
  const copy = Buffer.allocUnsafeSlow(bytes.length);
  copy.set(bytes);
  return copy;
}
