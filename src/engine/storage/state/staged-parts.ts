import type { NodeId } from '../../base/peers.js';
import type { Sliced } from '../../base/time/sliced.js';
import type { Lane, Part } from '../journal/record.js';
import type { SavedMap, SavedMaps } from '../store/saved-map.js';

/** The first lane goes by its writer's name alone. */
const nameOf = (writer: NodeId, lane: Lane): string => (lane === 0 ? writer : `${writer}+${lane}`);

/** The parts of the commits that are too big for one record, and are still on their way. */
export class StagedParts {
  readonly #parts: SavedMap<string, Buffer>;
  /** By the name of a lane. */
  readonly #counts: SavedMap<string, number>;

  constructor(maps: SavedMaps) {
    this.#parts = maps.open('parts');
    this.#counts = maps.open('partCounts');
  }

  add(writer: NodeId, { lane, bytes }: Part): void {
    const name = nameOf(writer, lane);
    const count = this.#counts.get(name) ?? 0;
    this.#parts.set(`${name}/${count}`, bytes);
    this.#counts.set(name, count + 1);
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

  /** Forgets the parts in all of a writer's lanes but these. */
  discard(writer: NodeId, kept: readonly Lane[] = []): void {
    if (this.#counts.size === 0) return;
    for (const [name] of this.#counts.entries()) {
      const [owner, lane = 0] = name.split('+');
      if (owner !== writer || kept.includes(Number(lane))) continue;
      for (const key of this.#keys(name)) this.#parts.delete(key);
      this.#counts.delete(name);
    }
  }

  #keys(name: string): string[] {
    return Array.from({ length: this.#counts.get(name) ?? 0 }, (_, number) => `${name}/${number}`);
  }
}
