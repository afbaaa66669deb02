import type { NodeId } from '../../base/peers.js';
import type { Sliced } from '../../base/structures/sliced.js';
import type { Lane, Part } from '../journal/record.js';
import type { SavedMap, SavedMaps } from '../store/saved-map.js';

/** Version 1 had only lane 0, and kept its parts under the writer's name alone. */
const nameOf = (writer: NodeId, lane: Lane): string => (lane === 0 ? writer : `${writer}+${lane}`);

/** The parts of the commits that are too big for one record, and are still on their way. They arrive in any order. */
export class StagedParts {
  readonly #parts: SavedMap<string, Buffer>;
  /** How many parts each lane has, by the lane's name. */
  readonly #counts: SavedMap<string, number>;

  constructor(maps: SavedMaps) {
    this.#parts = maps.open('parts');
    this.#counts = maps.open('partCounts');
  }

  add(writer: NodeId, { lane, number, bytes }: Part): void {
    const name = nameOf(writer, lane);
    const count = this.#counts.get(name) ?? 0;
    this.#parts.set(`${name}/${number ?? count}`, bytes);
    this.#counts.set(name, Math.max(count, (number ?? count) + 1));
  }

  *join(writer: NodeId, lane: Lane): Sliced<Buffer> {
    const parts = this.#keys(nameOf(writer, lane)).map((key) => this.#parts.get(key) as Buffer);
    const joined = Buffer.allocUnsafeSlow(parts.reduce((total, { length }) => total + length, 0));
    let at = 0;
    for (const part of parts) {
      at += part.copy(joined, at);
      yield;
    }
    return joined;
  }

  discard(writer: NodeId, lane: Lane): void {
    this.#discard(nameOf(writer, lane));
  }

  /** Discards the parts of a writer that has restarted, or been removed. */
  discardAll(writer: NodeId): void {
    for (const [name] of this.#counts.entries()) if (name.split('+')[0] === writer) this.#discard(name);
  }

  #discard(name: string): void {
    for (const key of this.#keys(name)) this.#parts.delete(key);
    this.#counts.delete(name);
  }

  #keys(name: string): string[] {
    return Array.from({ length: this.#counts.get(name) ?? 0 }, (_, number) => `${name}/${number}`);
  }
}
