import { Doc } from '../../../base/bson/document.js';
import { BsonWriter } from '../../../base/bson/writer.js';
import type { Namespace } from '../../../base/namespace.js';
import { endOfEvent, lengthOf, readEvent, type StoredEvent } from '../events/event.js';
import { type Selection, selectsStored } from '../events/selection.js';
import { comparePositions, type Position } from '../token.js';

// A block is its events end to end, and apart from them their images. Each part is stored as its length and one LZ4
// block, because events repeat most of their bytes. A commit's origin stands once, before the commit's first event in
// the block, behind a time of 0.

const ORIGIN_MARK_BYTES = 8;

export function joinEvents(events: readonly StoredEvent[]): Buffer {
  const originAt = (at: number) => (events[at - 1]?.time === events[at]?.time ? undefined : events[at]?.origin);
  let bytes = 0;
  for (let at = 0; at < events.length; at++) {
    const origin = originAt(at);
    bytes += lengthOf(events[at] as StoredEvent) + (origin ? ORIGIN_MARK_BYTES + origin.byteLength : 0);
  }
  const writer = new BsonWriter(bytes);
  for (let at = 0; at < events.length; at++) {
    const [event, origin] = [events[at] as StoredEvent, originAt(at)];
    if (origin) {
      writer.float64(0);
      origin.writeTo(writer);
    }
    writer.raw(event.bytes, event.start, event.start + lengthOf(event));
  }
  return writer.finish();
}

export function joinImages(events: readonly StoredEvent[]): Buffer {
  const images: Buffer[] = [];
  for (const { before, after } of events) {
    if (before) images.push(before.toBytes());
    if (after) images.push(after.toBytes());
  }
  return Buffer.concat(images);
}

/**
 * The selected events after a position. Each is judged where it lies, so nothing is made of the others.
 *
 * @param images Given if they are wanted.
 */
export function eventsOf(
  namespace: Namespace,
  bytes: Buffer,
  images: Buffer | undefined,
  selection: Selection,
  after: Position,
): StoredEvent[] {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const imageAt = (at: number, length: number) => (images && length > 0 ? Doc.read(images, at) : undefined);
  const events: StoredEvent[] = [];
  let origin: Doc | undefined;
  let originTime = 0;
  let imagesEnd = 0;
  for (let start = 0; start < bytes.length; start = endOfEvent(bytes, start)) {
    if (view.getFloat64(start, true) === 0) {
      origin = Doc.read(bytes, start + ORIGIN_MARK_BYTES);
      start += ORIGIN_MARK_BYTES + origin.byteLength;
      originTime = view.getFloat64(start, true);
    }
    const beforeLength = view.getInt32(start + 16, true);
    const afterLength = view.getInt32(start + 20, true);
    imagesEnd += beforeLength + afterLength;
    if (!selectsStored(selection, namespace, bytes, start)) continue;
    const time = view.getFloat64(start, true);
    const event = readEvent(
      namespace,
      bytes,
      start,
      imageAt(imagesEnd - afterLength - beforeLength, beforeLength),
      imageAt(imagesEnd - afterLength, afterLength),
      time === originTime ? origin : undefined,
      time,
    );
    if (comparePositions(event, after) > 0) events.push(event);
  }
  return events;
}
