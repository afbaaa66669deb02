import type { Doc } from '../base/bson/document.js';
import { terminatorAt, valueLength } from '../base/bson/layout.js';

/** The name of a field with a shorter value is not worth reading to see whether it counts. */
const SHORT_VALUE_BYTES_MAX = 256;

/** About what the top-level fields of those names take in a document. */
export function bytesOfFields(doc: Doc, names: { has(name: string): boolean }): number {
  const bytes = doc.toBytes();
  let total = 0;
  for (let at = 4, type = bytes[at]; type; type = bytes[at]) {
    const valueAt = terminatorAt(bytes, at + 1) + 1;
    const length = valueLength(bytes, type, valueAt);
    if (length > SHORT_VALUE_BYTES_MAX && names.has(bytes.toString('utf8', at + 1, valueAt - 1))) total += length;
    at = valueAt + length;
  }
  return total;
}
