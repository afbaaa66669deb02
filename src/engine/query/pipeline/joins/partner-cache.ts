import type { Doc } from '../../../base/bson/document.js';
import type { Key } from '../../../base/bson/key.js';
import { isCrowdingQueries, MEMORY } from '../../../base/memory.js';
import { Reservation } from '../../../base/structures/memory-pool.js';
import { compacted } from '../../expression/bounds.js';
import { type Batches, HELD_DOCUMENT_BYTES } from '../batches.js';

const CACHE_BYTES_MAX = 8 * 1024 * 1024;
/** With more partners than this, reading them costs far more than planning the read. */
const ENTRY_BYTES_MAX = 64 * 1024;

/** The partners that one run of a join has found for each local value, since many documents often share a few. */
export class PartnerCache {
  readonly #partners = new Map<Key, readonly Doc[]>();
  readonly #held = new Reservation(MEMORY.queries);

  partnersOf(key: Key, read: () => Batches): Batches | readonly (readonly Doc[])[] {
    const known = this.#partners.get(key);
    if (known) return [known];
    const isFull = this.#held.bytes > CACHE_BYTES_MAX || isCrowdingQueries(this.#held.bytes);
    return isFull ? read() : this.#remembering(key, read());
  }

  [Symbol.dispose](): void {
    this.#held.release();
  }

  async *#remembering(key: Key, batches: Batches): Batches {
    const partners: Doc[] = [];
    let bytes = key.length + HELD_DOCUMENT_BYTES;
    for await (const batch of batches) {
      for (const doc of batch) bytes += doc.byteLength + HELD_DOCUMENT_BYTES;
      if (bytes <= ENTRY_BYTES_MAX) partners.push(...batch.map(compacted));
      yield batch;
    }
    if (bytes > ENTRY_BYTES_MAX) return;
    this.#held.add(bytes);
    this.#partners.set(key, partners);
  }
}
