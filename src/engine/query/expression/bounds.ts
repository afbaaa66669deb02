import { Doc } from '../../base/bson/document.js';
import { isArray, type Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import { COMMAND_DEPTH_MAX, INTERMEDIATE_BYTES_MAX } from '../../base/limits.js';

/** About what an element's type, name and a fixed-size value take. */
export const ELEMENT_BYTES = 16;

export function checkBytes(bytes: number, operator: string): number {
  if (bytes > INTERMEDIATE_BYTES_MAX) {
    throw new CommandError('ExceededMemoryLimit', `${operator} would build more than ${INTERMEDIATE_BYTES_MAX} bytes`);
  }
  return bytes;
}

const tooDeep = () => new CommandError('Overflow', `a value may not nest more than ${COMMAND_DEPTH_MAX} levels deep`);

/**
 * Roughly the bytes of a value once it is written out. Values share their parts, so one that is small in memory
 * can be vast; the count stops soon after it passes what any value may have.
 */
export function sizeOf(value: Value | undefined, depth = 0): number {
  if (typeof value === 'string') return ELEMENT_BYTES + value.length;
  if (typeof value !== 'object' || value === null) return ELEMENT_BYTES;
  if (value instanceof Doc) return ELEMENT_BYTES + value.byteLength;
  if (!isArray(value)) return ELEMENT_BYTES + ('bytes' in value ? value.bytes.length : 0);
  if (depth > COMMAND_DEPTH_MAX) throw tooDeep();
  let bytes = ELEMENT_BYTES;
  for (const element of value) {
    bytes += sizeOf(element, depth + 1);
    if (bytes > INTERMEDIATE_BYTES_MAX) break;
  }
  return bytes;
}

export function checkDepth(value: Value | undefined, depth = 0): void {
  if (depth > COMMAND_DEPTH_MAX) throw tooDeep();
  if (value instanceof Doc) for (const field of value.fields) checkDepth(field[1], depth + 1);
  else if (isArray(value)) for (const element of value) checkDepth(element, depth + 1);
}

/** A copy for holding on to. What is read from a document keeps all of that document's bytes alive. */
export function detached(value: Value): Value {
  if (typeof value !== 'object' || value === null) return value;
  if (isArray(value)) return value.map(detached);
  if (value instanceof Doc) return value.detach();
  return 'bytes' in value ? (Doc.from({ value }).detach().get('value') as Value) : value;
}

/** The document as bytes alone, copied if they are a small part of a large buffer, so that its length says what it holds. */
export function compacted(doc: Doc): Doc {
  const bytes = doc.toBytes();
  return Doc.read(bytes.buffer.byteLength > 2 * bytes.length + Buffer.poolSize ? Buffer.from(bytes) : bytes);
}
