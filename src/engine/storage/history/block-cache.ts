import type { StoredEvent } from './event.js';

const BYTES_MAX = 32 * 1024 * 1024;

/** The blocks that were read last, so that the shares of one stream, which read the same ones, load each only once. */
export class BlockCache {
  /** Least recently used first. */
  readonly #blocks = new Map<string, { readonly events: readonly StoredEvent[]; readonly bytes: number }>();
  #bytes = 0;

  get(name: string, bytes: number, load: () => readonly StoredEvent[]): readonly StoredEvent[] {
    const block = this.#blocks.get(name) ?? { events: load(), bytes };
    if (!this.#blocks.delete(name)) this.#bytes += bytes;
    this.#blocks.set(name, block);
    for (const [oldest, { bytes: freed }] of this.#blocks) {
      if (this.#bytes <= BYTES_MAX) break;
      this.#blocks.delete(oldest);
      this.#bytes -= freed;
    }
    return block.events;
  }
}
