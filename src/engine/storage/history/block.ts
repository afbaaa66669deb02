import { compressSync, uncompressSync } from 'lz4-napi';
import { Doc } from '../../base/bson/document.js';
import { int32At } from '../../base/bson/layout.js';
import type { Namespace } from '../../base/namespace.js';
import { lengthOf, readEvent, type StoredEvent } from './event.js';

// A block is its events end to end, and apart from them their images. Each part is stored as its length and one LZ4
// block, because events repeat most of their bytes.

export function joinEvents(events: readonly StoredEvent[]): Buffer {
  const runs: { readonly bytes: Buffer; readonly start: number; end: number }[] = [];
  for (const event of events) {
    const { bytes, start } = event;
    const run = runs.at(-1);
    if (run?.bytes === bytes && run.end === start) run.end += lengthOf(event);
    else runs.push({ bytes, start, end: start + lengthOf(event) });
  }
  return Buffer.concat(runs.map(({ bytes, start, end }) => bytes.subarray(start, end)));
}

export function joinImages(events: readonly StoredEvent[]): Buffer {
  const images: Buffer[] = [];
  for (const { before, after } of events) {
    if (before) images.push(before.toBytes());
    if (after) images.push(after.toBytes());
  }
  return Buffer.concat(images);
}

export const compress = (part: Buffer): Buffer => (part.length > 0 ? compressSync(part) : part);

/** Finds the events without decoding them. It is given the images if they are wanted. */
export function readBlock(namespace: Namespace, stored: Buffer, storedImages: Buffer | undefined): StoredEvent[] {
  const [bytes, images] = [uncompressSync(stored), storedImages && uncompressSync(storedImages)];
  const events: StoredEvent[] = [];
  let imageAt = 0;
  const nextImage = (length: number) => {
    imageAt += length;
    return images && length > 0 ? Doc.read(images, imageAt - length) : undefined;
  };
  for (let start = 0; start < bytes.length; ) {
    const before = nextImage(int32At(bytes, start + 16));
    const event = readEvent(namespace, bytes, start, before, nextImage(int32At(bytes, start + 20)));
    events.push(event);
    start += lengthOf(event);
  }
  return events;
}
