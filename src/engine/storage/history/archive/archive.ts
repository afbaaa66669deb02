import { crc32 } from 'node:zlib';
import { LRUCache } from 'lru-cache';
import { uncompressSync } from 'lz4-napi';
import { scaledToMemory } from '../../../base/memory.js';
import type { Namespace } from '../../../base/namespace.js';
import type { Sliced } from '../../../base/structures/sliced.js';
import type { ClusterTime } from '../../../base/time/cluster-time.js';
import type { SavedMap } from '../../store/saved-map.js';
import type { Store } from '../../store/store.js';
import type { Operations, StoredEvent } from '../events/event.js';
import type { Page, Selection } from '../events/selection.js';
import { comparePositions, endOf, type Position } from '../token.js';
import { eventsOf } from './block.js';
import { type Block, BlockIndex, type FilteredBlock, FOUND_BLOCKS_MAX } from './block-index.js';
import { BlockWriter, type PlainBlock } from './block-writer.js';
import { type Copy, SegmentDamage, SegmentFiles, type SegmentPart } from './files.js';
import { plainBlocksOf, SLICE_BYTES } from './slices.js';

/** A page ends at the first slice past this size. */
const PAGE_BYTES = SLICE_BYTES;
const SHARED_BYTES_MAX = 32 * 1024 * 1024;

/** A block's parts, uncompressed. It has images if they were wanted, and have not expired. */
interface LoadedBlock {
  readonly events: Buffer;
  readonly images: Buffer | undefined;
}

/** History on disk: blocks of ready-made events, found through an index, so that a resume reads only what it watches. */
export class Archive {
  readonly files: SegmentFiles;
  /** Each namespace that has blocks, with all their operations and the last one's time. */
  readonly #namespaces: SavedMap<Namespace, { operations: Operations; through: ClusterTime }>;
  /** The blocks that were read last, so that the partitions of one stream, which read the same, load each only once. */
  readonly #shared = new LRUCache<string, LoadedBlock>({ maxSize: scaledToMemory(SHARED_BYTES_MAX) });
  readonly #blocks: BlockIndex;

  constructor(private readonly store: Store) {
    const { directory, maps, database } = store;
    this.files = new SegmentFiles(directory, maps);
    this.#namespaces = maps.openLocal('archived');
    this.#blocks = new BlockIndex(database);
  }

  /** Writes in place. @param through The time of the last event. */
  *write(copy: Copy, events: readonly StoredEvent[], through: ClusterTime): Sliced {
    const writer = new BlockWriter(this.store.directory, this.#blocks, copy);
    for (const block of this.blocksToWrite(events, through)) {
      writer.add(block);
      yield;
    }
    writer.finish();
    this.files.keep(copy);
  }

  /** The blocks of these events, which the caller gives to a `BlockWriter`. */
  *blocksToWrite(events: readonly StoredEvent[], through: ClusterTime): Generator<PlainBlock> {
    for (const block of plainBlocksOf(events, through)) {
      this.#noteNamespace(block);
      yield block;
    }
  }

  blocksOf(copy: Copy): FilteredBlock[] {
    return this.#blocks.of(copy);
  }

  /** Throws if a block that begins in this piece of a file is damaged. */
  check(copy: Copy, part: SegmentPart, start: number, length: number): void {
    for (const block of this.#blocks.beginningIn(copy, part, start, start + length)) this.#readPart(copy, block, part);
  }

  /** Takes in a segment whose files were copied from another node, with that node's blocks. */
  adopt(copy: Copy, blocks: readonly FilteredBlock[]): void {
    for (const block of blocks) {
      this.#blocks.add(block);
      this.#noteNamespace(block);
    }
    this.files.keep(copy);
  }

  release(copy: Copy): void {
    this.#blocks.remove(copy);
    this.files.discard(copy);
  }

  namespacesSince(time: ClusterTime): Namespace[] {
    return [...this.#namespaces.entries()].flatMap(([namespace, { through }]) => (through >= time ? namespace : []));
  }

  /** The page after the position, no further than `limit`, which no block may straddle. */
  read(position: Position, selection: Selection, limit: ClusterTime): Page {
    const after = comparePositions(position, endOf(position.time)) < 0 ? position.time - 1 : position.time;
    const watched = this.#watched(selection, after);
    const found = this.#blocks.find(watched, position, limit, selection.keyHashes);

    const blocks: Block[] = [];
    let through = endOf(found.through);
    let [bytes, foundCount] = [0, 0];
    let previous: Block | undefined;
    for (const block of found.blocks) {
      const isFull = bytes >= PAGE_BYTES || foundCount++ > FOUND_BLOCKS_MAX;
      if (previous && isFull && comparePositions(endOfBlock(previous), endOfBlock(block)) < 0) {
        through = endOfBlock(previous);
        break;
      }
      previous = block;
      if ((selection.operationsOf(block.namespace) & block.operations) === 0) continue;
      blocks.push(block);
      bytes += block.bytes + (selection.wantsImages ? block.imageBytes : 0);
    }

    const [first = [], ...others] = blocks.map((block) => {
      const { events, images } = this.#loadBlock(block, selection);
      return eventsOf(block.namespace, events, images, selection, position);
    });
    return { events: others.length > 0 ? first.concat(...others).sort(comparePositions) : first, through };
  }

  /** What lies above the floors and at or below `through`. */
  measure(bounds: { historyFloor: ClusterTime; imageFloor: ClusterTime; through: ClusterTime }) {
    return this.#blocks.measure(bounds);
  }

  /** Forgets the namespaces whose blocks have all expired. Returns whether a checkpoint has such blocks to delete. */
  expire(floor: ClusterTime): boolean {
    if (!this.#blocks.hasAnyThrough(floor)) return false;
    for (const [namespace, { through }] of this.#namespaces.entries()) {
      if (through <= floor) this.#namespaces.delete(namespace);
    }
    return true;
  }

  #noteNamespace(block: Pick<Block, 'namespace' | 'operations' | 'through'>): void {
    const { operations = 0, through = 0 } = this.#namespaces.get(block.namespace) ?? {};
    this.#namespaces.set(block.namespace, {
      operations: operations | block.operations,
      through: Math.max(through, block.through),
    });
  }

  #watched(selection: Selection, after: ClusterTime): Namespace[] {
    if (selection.namespace) return [selection.namespace];
    return [...this.#namespaces.entries()]
      .filter(
        ([namespace, { operations, through }]) => through > after && selection.operationsOf(namespace) & operations,
      )
      .map(([namespace]) => namespace);
  }

  #loadBlock(block: Block, { wantsImages, partition }: Selection): LoadedBlock {
    const copy = this.files.get(block.segment) as Copy;
    // The library could uncompress on other threads, but its allocator then keeps some 500 MiB that no pool counts.
    const load = () => {
      const images = wantsImages ? this.#readPart(copy, block, 'images') : undefined;
      const events = uncompressSync(this.#readPart(copy, block, 'events') as Buffer);
      return { events, images: images && uncompressSync(images) };
    };
    if (!partition) return load();
    const name = `${copy.number} ${block.start} ${wantsImages}`;
    const loaded = this.#shared.get(name) ?? load();
    this.#shared.set(name, loaded, { size: loaded.events.length + (loaded.images?.length ?? 0) });
    return loaded;
  }

  #readPart(copy: Copy, block: Block, part: SegmentPart): Buffer | undefined {
    const [start, length, sum] =
      part === 'events'
        ? [block.start, block.length, block.sum]
        : [block.imageStart, block.imageLength, block.imageSum];
    const bytes = this.files.read(copy, part, start, length);
    if (!bytes || crc32(bytes) === sum) return bytes;
    throw new SegmentDamage(
      copy,
      this.files.locate(copy, part),
      `is damaged: the block at byte ${start} fails its checksum`,
    );
  }
}

const endOfBlock = ({ through, throughIndex }: Block): Position => ({ time: through, index: throughIndex });
