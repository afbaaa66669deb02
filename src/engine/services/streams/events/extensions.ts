import { Doc, type Field } from '../../../base/bson/document.js';
import { int32At } from '../../../base/bson/layout.js';
import { Slab } from '../../../base/bson/slab.js';
import { Type } from '../../../base/bson/value.js';
import type { BsonWriter } from '../../../base/bson/writer.js';
import { uuidValue } from '../../../storage/history/events/encoder.js';
import { expansionOf, HIDDEN_FIELDS, OPERATION_BITS, type StoredEvent } from '../../../storage/history/events/event.js';
import { TOKEN_TEXT_AT } from '../../../storage/history/token.js';

// Copies of an event that have more in them, made from its bytes without decoding it.

const COPIES = new Slab();
/** Room for the names and the short values that are added. Too little only costs the writer a copy. */
const ADDED_BYTES = 256;

function copyPart(writer: BsonWriter, document: Doc, from: number, to: number): void {
  const bytes = document.undecodedBytes ?? document.toBytes();
  writer.raw(bytes, document.start + from, document.start + to);
}

/**
 * The event with further fields at its end.
 *
 * @param expanded The stored event, if what `showExpandedEvents` adds is to come before those.
 */
export function extendEvent(event: Doc, expanded: StoredEvent | undefined, fields: readonly Field[]): Doc {
  let bytes = event.byteLength + ADDED_BYTES;
  for (const [, value] of fields) if (value instanceof Doc) bytes += value.byteLength;
  const writer = COPIES.writerFor(bytes);
  const start = writer.length;
  if (expanded?.operation === OPERATION_BITS.update) {
    // The description is an update's last field, so without two terminators the copy is open inside it.
    copyPart(writer, event, 0, event.byteLength - 2);
    const descriptionStart = writer.length + 1 - (event.get('updateDescription') as Doc).byteLength;
    writer.element('disambiguatedPaths', expansionOf(expanded).get('disambiguatedPaths') ?? Doc.EMPTY);
    writer.end(descriptionStart);
  } else copyPart(writer, event, 0, event.byteLength - 1);
  if (expanded) writeExpansion(writer, expansionOf(expanded));
  for (const [name, value] of fields) writer.element(name, value);
  writer.end(start);
  return Doc.read(writer.buffer, start);
}

/** Nearly every expansion is this one field, which comes first if there are others. */
const UUID_ALONE_BYTES = Doc.from({ collectionUUID: uuidValue(Buffer.alloc(16)) }).byteLength;

function writeExpansion(writer: BsonWriter, expansion: Doc): void {
  const beginsWithUuid = expansion.undecodedBytes?.[expansion.start + 4] === Type.binData;
  if (beginsWithUuid && expansion.byteLength === UUID_ALONE_BYTES) copyPart(writer, expansion, 4, UUID_ALONE_BYTES - 1);
  else for (const [name, value] of expansion.fields) if (!HIDDEN_FIELDS.has(name)) writer.element(name, value);
}

/** In an event, which begins with its token: where its own length is, that of `_id`, and that of `_data`. */
const LENGTHS_AT = [0, 9, 20];

/** The event with the suffix at the end of its token. */
export function extendToken(event: Doc, suffix: Buffer): Doc {
  const bytes = event.undecodedBytes ?? event.toBytes();
  const textEnd = TOKEN_TEXT_AT + int32At(bytes, event.start + TOKEN_TEXT_AT - 4) - 1;
  const writer = COPIES.writerFor(event.byteLength + suffix.length);
  const start = writer.length;
  copyPart(writer, event, 0, textEnd);
  writer.raw(suffix);
  copyPart(writer, event, textEnd, event.byteLength);
  for (const at of LENGTHS_AT) writer.setInt32(start + at, int32At(bytes, event.start + at) + suffix.length);
  return Doc.read(writer.buffer, start);
}

/** The event with a last field, whose value is the text that lies between two of its own offsets. */
export function extendByOwnText(event: Doc, name: string, from: number, to: number): Doc {
  const writer = COPIES.writerFor(event.byteLength + ADDED_BYTES);
  const start = writer.length;
  copyPart(writer, event, 0, event.byteLength - 1);
  writer.header(Type.string, name);
  writer.int32(to - from + 1);
  copyPart(writer, event, from, to);
  writer.byte(0);
  writer.end(start);
  return Doc.read(writer.buffer, start);
}
