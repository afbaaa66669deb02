import { CommandError } from './errors.js';
import { NODE_MEMORY_BYTES_MIN } from './limits.js';
import { MemoryPool } from './structures/memory-pool.js';

const KiB = 1024;
const MiB = 1024 * KiB;

/** With this much memory or more, the pools and caches have their full sizes. */
const AMPLE_BYTES = 4096 * MiB;
/** The runtime, its garbage, the live tail and the copies of one large write on its way, none of which can shrink. */
const FIXED_BYTES = 640 * MiB;

const TRANSACTIONS_GROWTH_MAX = 3;

/** What all clients together may hold of a node's memory. There is one set for the process, as there is one heap. */
export const MEMORY = {
  /** Long messages, from their header to their answer. When it is full, no more are read. */
  messages: new MemoryPool(128 * MiB),
  /** Large commits on their way through the journal. When it is full, further ones wait. */
  commits: new MemoryPool(32 * MiB),
  /**
   * Batches, from their first document until the client has taken them. When it is full, they are cut short. At its
   * ceiling nothing more is read, until slow clients have taken their replies or have been closed.
   */
  replies: new MemoryPool(256 * MiB, (bytesMax) => 2 * bytesMax + 32 * MiB),
  /** The changes of open transactions. When it is full, a large one that grows is aborted, for its driver to retry. */
  transactions: new MemoryPool(512 * MiB),
  /**
   * Compiled commands, open cursors and what their stages hold. From half full, stages move to disk early and scans
   * read short pages. When it is full, large work is refused, and at its ceiling small cursors are too.
   */
  queries: new MemoryPool(1024 * MiB, (bytesMax) => 1.25 * bytesMax),
};

/** Work up to this size never waits and is not refused. The limit on connections bounds it. */
export const SMALL_BYTES_MAX = 16 * KiB;
/** What a socket gives in one read, and takes without waiting. */
export const SOCKET_BYTES = 64 * KiB;
/** A small buffer may keep this much alive, once the node's buffers take enough for that to matter. */
export const SLAB_BYTES = 8 * KiB;
/** A shorter run would cost a sort as much to merge as it does to hold. */
const SPILL_BYTES_MIN = 2 * MiB;

let nodeBytes = AMPLE_BYTES;

/** Sizes the pools for a node that may use this much memory in all. It comes before anything else is made. */
export function sizeMemory(bytes: number): void {
  nodeBytes = Math.min(Math.max(bytes, NODE_MEMORY_BYTES_MIN), AMPLE_BYTES);
  for (const pool of Object.values(MEMORY)) pool.scale((nodeBytes - FIXED_BYTES) / (AMPLE_BYTES - FIXED_BYTES));
  // A transaction of small documents takes about four times their size in objects, so a large node gives it more room.
  if (bytes > 2 * AMPLE_BYTES) MEMORY.transactions.scale(Math.min(bytes / (2 * AMPLE_BYTES), TRANSACTIONS_GROWTH_MAX));
}

/** The part of its full size that a cache, or the limit on connections, has on this node. */
export const scaledToMemory = (full: number): number => Math.floor((full * nodeBytes) / AMPLE_BYTES);

/** The node's memory, if that is less than its pools could fill at their full sizes. */
export const scarceMemoryBytes = (): number | undefined => (nodeBytes < AMPLE_BYTES ? nodeBytes : undefined);

export const areQueriesCrowded = (): boolean => 2 * MEMORY.queries.usedBytes > MEMORY.queries.bytesMax;

/** Whether a stage that holds this much should move it to disk, for other queries' sake. */
export const isCrowdingQueries = (heldBytes: number): boolean => heldBytes > SPILL_BYTES_MIN && areQueriesCrowded();

export const noRoomForQuery = (): CommandError =>
  new CommandError(
    'ExceededMemoryLimit',
    `This node's queries and open cursors may hold ${MEMORY.queries.bytesMax} bytes, and have no room for this one. ` +
      'Try again, or close cursors that are not being read.',
  );

export function checkRoomForQuery(heldBytes: number): void {
  if (heldBytes > SMALL_BYTES_MAX && MEMORY.queries.isFull) throw noRoomForQuery();
}
