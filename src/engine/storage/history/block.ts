import { uncompressSync } from 'lz4-napi';
import { Doc } from '../../base/bson/document.js';
import { int32At } from '../../base/bson/layout.js';
import { BsonWriter } from '../../base/bson/writer.js';
import type { Namespace } from '../../base/namespace.js';
import { lengthOf, readEvent, type StoredEvent } from './event.js';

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

/** Finds the events without decoding them. It is given the images if they are wanted. */
export function readBlock(namespace: Namespace, stored: Buffer, storedImages: Buffer | undefined): StoredEvent[] {
  const [bytes, images] = [uncompressSync(stored), storedImages && uncompressSync(storedImages)];
  const events: StoredEvent[] = [];
  let imageAt = 0;
  const nextImage = (length: number) => {
    imageAt += length;
    return images && length > 0 ? Doc.read(images, imageAt - length) : undefined;
  };
  let previous: StoredEvent | undefined;
  for (let start = 0; start < bytes.length; start += lengthOf(previous)) {
    const time = bytes.readDoubleLE(start);
    let origin = time === previous?.time ? previous.origin : undefined;
    if (time === 0) {
      origin = Doc.read(bytes, start + ORIGIN_MARK_BYTES);
      start += ORIGIN_MARK_BYTES + origin.byteLength;
    }
    const before = nextImage(int32At(bytes, start + 16));
    previous = readEvent(namespace, bytes, start, before, nextImage(int32At(bytes, start + 20)), origin);
    events.push(previous);
  }
  return events;
}
