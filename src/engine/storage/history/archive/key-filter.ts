import { DOCUMENT_OPERATIONS, type StoredEvent } from '../events/event.js';

// A block's key filter says which documents the block cannot have an event of. It is a hash table of two-byte
// fingerprints, in which each lies within `WINDOW_SLOTS` of the slot that its bucket points to. Unlike a Bloom filter it
// can be tested with SQLite's own functions, so the blocks that it rules out never reach JavaScript. It takes under
// three bytes a document, and lets through about one block in 2,500 that it need not.

const SLOT_BYTES = 2;
const WINDOW_SLOTS = 16;
const SLOTS_PER_KEY = 1.35;

export function buildKeyFilter(events: readonly StoredEvent[]): Buffer {
  const hashes = new Uint32Array(events.length);
  let count = 0;
  for (const { operation, bucket, fingerprint } of events) {
    if (operation & DOCUMENT_OPERATIONS) hashes[count++] = (bucket << 16) | fingerprint;
  }
  const sorted = hashes.subarray(0, count).sort();
  for (
    let slots = Math.ceil(count * SLOTS_PER_KEY);
    slots <= count * SLOTS_PER_KEY * 4;
    slots = Math.ceil(1.25 * slots)
  ) {
    const filter = placeAll(sorted, slots);
    if (filter) return filter;
  }
  return MATCHES_ALL;
}

/** For keys that crowd one bucket, which a user can arrange. No table of any size would hold them. */
const MATCHES_ALL = Buffer.alloc(0);

/** Undefined if some fingerprint would lie outside its window. */
function placeAll(sortedHashes: Uint32Array, slots: number): Buffer | undefined {
  const filter = Buffer.alloc((slots + WINDOW_SLOTS) * SLOT_BYTES);
  let [lastSlot, lastHash] = [-1, -1];
  for (const hash of sortedHashes) {
    if (hash === lastHash) continue;
    const home = Math.floor(((hash >>> 16) * slots) / 2 ** 16);
    [lastSlot, lastHash] = [Math.max(home, lastSlot + 1), hash];
    if (lastSlot >= home + WINDOW_SLOTS) return undefined;
    filter.writeUInt16LE(hash & 0xffff, lastSlot * SLOT_BYTES);
  }
  return filter;
}

/** An SQL condition that holds unless the column's filter rules out all of so many keys. `probesOf` binds them. */
export function mayHoldSql(column: string, keyCount: number): string {
  const slots = `length(${column}) / ${SLOT_BYTES} - ${WINDOW_SLOTS}`;
  const window = (at: number) =>
    `substr(${column}, 1 + ${SLOT_BYTES} * (@bucket${at} * (${slots}) >> 16), ${WINDOW_SLOTS * SLOT_BYTES})`;
  const tests = Array.from({ length: keyCount }, (_, at) => `instr(${window(at)}, @fingerprint${at})`);
  return [`ifnull(length(${column}), 0) = 0`, ...tests].join(' OR ');
}

export function probesOf(keyHashes: readonly number[]): Record<string, number | Buffer> {
  return Object.fromEntries(
    keyHashes.flatMap((hash, at) => [
      [`bucket${at}`, hash >>> 16],
      [`fingerprint${at}`, Buffer.of(hash & 0xff, (hash >>> 8) & 0xff)],
    ]),
  );
}
