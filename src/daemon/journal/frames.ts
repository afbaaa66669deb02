import { crc32 } from 'node:zlib';
import { Damage } from '../../engine/base/faults.js';
import { checkFormat } from '../../engine/base/format.js';
import type { JournalEntry } from '../../engine/storage/journal/journal.js';

// A journal file is its header, then frames:  position:f64 | length:u32 | crc32 of the record:u32 | record
// Once a frame is synced, a receipt takes the next one's place: a frame with no record, and a fixed number for its sum.

const JOURNAL_FORMAT = 1;
export const FILE_HEADER = Buffer.from(`TESELA-JOURNAL-${JOURNAL_FORMAT}`);
const FRAME_HEADER_BYTES = 16;
const RECEIPT_SUM = 0x7e5e1a00;

export function frame(position: number, record: Buffer): Buffer {
  const bytes = Buffer.allocUnsafe(FRAME_HEADER_BYTES + record.length);
  bytes.writeDoubleLE(position, 0);
  bytes.writeUInt32LE(record.length, 8);
  bytes.writeUInt32LE(crc32(record), 12);
  bytes.set(record, FRAME_HEADER_BYTES);
  return bytes;
}

/** Shows that the record before `position` was whole, so that damage to it is not taken for a write cut short. */
export function receipt(position: number): Buffer {
  const bytes = Buffer.allocUnsafe(FRAME_HEADER_BYTES);
  bytes.writeUInt32LE(RECEIPT_SUM, bytes.writeUInt32LE(0, bytes.writeDoubleLE(position)));
  return bytes;
}

function recordAt(bytes: Buffer, at: number, position: number): Buffer | undefined {
  if (at + FRAME_HEADER_BYTES > bytes.length || bytes.readDoubleLE(at) !== position) return undefined;
  const length = bytes.readUInt32LE(at + 8);
  const record = bytes.subarray(at + FRAME_HEADER_BYTES, at + FRAME_HEADER_BYTES + length);
  return length > 0 && record.length === length && crc32(record) === bytes.readUInt32LE(at + 12) ? record : undefined;
}

/**
 * The whole records of a file, where they end, and where the last write to it began. Only the last can be torn, since each is synced before the
 * next is written; a bad one with a good one or a receipt after it was acknowledged, and must not be dropped in silence.
 */
export function readFrames(
  path: string,
  bytes: Buffer,
  first: number,
): { entries: JournalEntry[]; soundBytes: number; lastStart: number } {
  const [, format] = /^TESELA-JOURNAL-(\d)/.exec(bytes.toString('latin1', 0, FILE_HEADER.length)) ?? [];
  checkFormat(path, Number(format ?? JOURNAL_FORMAT), JOURNAL_FORMAT);
  const entries: JournalEntry[] = [];
  let at = Math.min(FILE_HEADER.length, bytes.length);
  let lastStart = 0;
  for (let record = recordAt(bytes, at, first); record; record = recordAt(bytes, at, first + entries.length)) {
    if (entries.length > 0) lastStart = at;
    entries.push({ position: first + entries.length, revision: 0, record });
    at += FRAME_HEADER_BYTES + record.length;
  }

  if (holdsLaterRecord(bytes, at, first + entries.length)) {
    throw new Damage(`${path} is damaged at byte ${at}, before its end`);
  }
  return { entries, soundBytes: at, lastStart };
}

/** Damage may cover any number of frames, so every offset is tried with every position that could have reached it. */
function holdsLaterRecord(bytes: Buffer, badAt: number, badPosition: number): boolean {
  for (let at = badAt; at + FRAME_HEADER_BYTES <= bytes.length; at++) {
    const position = bytes.readDoubleLE(at);
    const skipped = position - badPosition;
    const isPossible = Number.isInteger(position) && skipped > 0 && skipped * FRAME_HEADER_BYTES <= at - badAt;
    if (!isPossible) continue;
    if (recordAt(bytes, at, position) || receipt(position).equals(bytes.subarray(at, at + FRAME_HEADER_BYTES)))
      return true;
  }
  return false;
}
