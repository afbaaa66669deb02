import type { Key } from '../../base/bson/key.js';
import { checkRoomForQuery, isCrowdingQueries, MEMORY } from '../../base/memory.js';
import { Reservation } from '../../base/structures/memory-pool.js';
import { ScratchKeys } from '../../storage/store/sqlite/scratch.js';

/** What an id takes in a set besides its characters. */
const ID_OVERHEAD_BYTES = 80;
/** A larger set would hold the thread for tens of milliseconds each time that it grows. */
const MEMORY_BYTES_MAX = 32 * 1024 * 1024;

/** A set of documents' keys, of any size. The first are held in counted memory, and the others in a temporary file. */
export class IdSet {
  readonly #inMemory = new Set<Key>();
  #onDisk: ScratchKeys | undefined;
  readonly #held = new Reservation(MEMORY.queries);

  constructor(private readonly memoryBytesMax = MEMORY_BYTES_MAX) {}

  has(id: Key): boolean {
    return this.#inMemory.has(id) || (this.#onDisk?.has(id) ?? false);
  }

  /** Returns whether the id is new. */
  add(id: Key): boolean {
    if (this.#inMemory.has(id)) return false;
    if (this.#onDisk) return this.#onDisk.add(id);
    this.#inMemory.add(id);
    this.#held.add(ID_OVERHEAD_BYTES + id.length);
    const { bytes } = this.#held;
    checkRoomForQuery(bytes);
    if (bytes > this.memoryBytesMax || isCrowdingQueries(bytes)) {
      this.#held.add(ScratchKeys.CACHE_BYTES);
      this.#onDisk = new ScratchKeys();
    }
    return true;
  }

  [Symbol.dispose](): void {
    this.#held.release();
    this.#onDisk?.close();
  }
}
