import type { NodeId } from '../../base/peers.js';
import type { SavedMap, SavedMaps } from '../store/saved-map.js';

/** The pieces of the one oversize commit that each writer may have under way. */
export class StagedParts {
  readonly #parts: SavedMap<string, Buffer>;
  readonly #counts: SavedMap<NodeId, number>;

  constructor(maps: SavedMaps) {
    this.#parts = maps.open('parts');
    this.#counts = maps.open('partCounts');
  }

  add(writer: NodeId, part: Buffer): void {
    const count = this.#counts.get(writer) ?? 0;
    this.#parts.set(`${writer}/${count}`, part);
    this.#counts.set(writer, count + 1);
  }

  join(writer: NodeId): Buffer {
    return Buffer.concat(this.#keys(writer).map((key) => this.#parts.get(key) as Buffer));
  }

  discard(writer: NodeId): void {
    if (this.#counts.size === 0) return;
    for (const key of this.#keys(writer)) this.#parts.delete(key);
    this.#counts.delete(writer);
  }

  #keys(writer: NodeId): string[] {
    return Array.from({ length: this.#counts.get(writer) ?? 0 }, (_, number) => `${writer}/${number}`);
  }
}
