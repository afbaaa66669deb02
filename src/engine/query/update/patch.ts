import { Doc, readText } from '../../base/bson/document.js';
import { terminatorAt, valueLength } from '../../base/bson/layout.js';
import type { Value } from '../../base/bson/value.js';
import { BsonWriter } from '../../base/bson/writer.js';

/** Room for a few small new fields before the buffer has to grow. */
const SPARE_BYTES = 64;

/**
 * A copy of `doc` with fields replaced in place, removed (`undefined`) or appended in the order of `edits`, which
 * it uses up. The bytes between edits are copied without being decoded.
 */
export function patch(doc: Doc, edits: Map<string, Value | undefined>): Doc {
  const bytes = doc.toBytes();
  const writer = new BsonWriter(bytes.length + SPARE_BYTES);
  const start = writer.begin();
  let copied = 4;
  // One bit for each length of name, modulo 32, rules most fields out before their names are decoded.
  let lengths = 0;
  for (const name of edits.keys()) lengths |= 1 << Buffer.byteLength(name);
  for (let at = 4; bytes[at] !== 0 && edits.size > 0; ) {
    const valueAt = terminatorAt(bytes, at + 1) + 1;
    const end = valueAt + valueLength(bytes, bytes[at] as number, valueAt);
    const name = lengths & (1 << (valueAt - at - 2)) ? readText(bytes, at + 1, valueAt - 1) : undefined;
    if (name !== undefined && edits.has(name)) {
      const value = edits.get(name);
      edits.delete(name);
      writer.raw(bytes, copied, at);
      if (value !== undefined) writer.element(name, value);
      copied = end;
    }
    at = end;
  }
  writer.raw(bytes, copied, bytes.length - 1);
  for (const [name, value] of edits) if (value !== undefined) writer.element(name, value);
  writer.end(start);
  return Doc.read(writer.finish());
}
