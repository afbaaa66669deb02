import { compressSync, uncompressSync } from 'lz4-napi';
import { decode, encode } from '../../base/codec.js';
import type { PackedEvent } from '../../storage/history/events/packed-event.js';
import type { Head } from '../../storage/state/cluster-state.js';

// An increment of a backup is one file of frames: its events in order, and last the state that no event tells of.
// A frame is its length, and then MessagePack in one LZ4 block. These names and shapes are a stored format.

/** The maps of state that an increment carries whole. */
export const CARRIED_MAPS = ['accounts', 'users', 'roles', 'consumers'] as const;

export interface CarriedState extends Pick<Head, 'settings' | 'historyFloor' | 'imageFloor'> {
  /** The entries of each of the `CARRIED_MAPS`. */
  readonly maps: Record<string, readonly [key: string | number, value: unknown][]>;
}

export type Frame = { readonly events: readonly PackedEvent[] } | { readonly state: CarriedState };

const LENGTH_BYTES = 4;

export function encodeFrame(frame: Frame): Buffer {
  const body = compressSync(encode(frame));
  const length = Buffer.allocUnsafe(LENGTH_BYTES);
  length.writeUInt32LE(body.length);
  return Buffer.concat([length, body]);
}

/** @param pieces The content of a file that has passed its checksum, cut at any points. */
export async function* decodeFrames(pieces: AsyncIterable<Buffer>): AsyncGenerator<Frame> {
  let unread = Buffer.alloc(0);
  for await (const piece of pieces) {
    unread = Buffer.concat([unread, piece]);
    while (unread.length >= LENGTH_BYTES) {
      const end = LENGTH_BYTES + unread.readUInt32LE();
      if (unread.length < end) break;
      yield decode<Frame>(uncompressSync(unread.subarray(LENGTH_BYTES, end)));
      unread = unread.subarray(end);
    }
  }
}
