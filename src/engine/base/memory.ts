import { CommandError } from './errors.js';
import { MemoryPool } from './structures/memory-pool.js';

const KiB = 1024;
const MiB = 1024 * KiB;

/** What all clients together may hold of a node's memory. There is one set for the process, as there is one heap. */
export const MEMORY = {
  /** Long messages, from their header to their answer. When it is full, no more are read. */
  messages: new MemoryPool(128 * MiB),
  /** Large commits on their way through the journal. When it is full, further ones wait. */
  commits: new MemoryPool(32 * MiB),
  /** Batches, from their first document until the client has taken them. When it is full, they are cut short. */
  replies: new MemoryPool(256 * MiB),
  /** The changes of open transactions. When it is full, a large one that grows is aborted, for its driver to retry. */
  transactions: new MemoryPool(512 * MiB),
  /** Stages, and what cursors have read ahead. From half full, stages move to disk early; when it is full, they fail. */
  queries: new MemoryPool(1024 * MiB),
};

/** Work up to this size never waits and is never refused. The limits on connections and cursors bound it. */
export const SMALL_BYTES_MAX = 16 * KiB;
/** What a socket gives in one read, and takes without waiting. */
export const SOCKET_BYTES = 64 * KiB;
/** A shorter run would cost a sort as much to merge as it does to hold. */
const SPILL_BYTES_MIN = 2 * MiB;

/** Whether a stage that holds this much should move it to disk, for other queries' sake. */
export const isCrowdingQueries = (heldBytes: number): boolean =>
  heldBytes > SPILL_BYTES_MIN && 2 * MEMORY.queries.usedBytes > MEMORY.queries.bytesMax;

export function checkRoomForQuery(heldBytes: number): void {
  if (heldBytes <= SMALL_BYTES_MAX || !MEMORY.queries.isFull) return;
  throw new CommandError(
    'ExceededMemoryLimit',
    `This node's queries and open cursors hold ${MEMORY.queries.bytesMax} bytes, which is the limit. ` +
      'Try again, or close cursors that are not being read.',
  );
}
