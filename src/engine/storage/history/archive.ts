import { crc32 } from 'node:zlib';
import { LRUCache } from 'lru-cache';
import { scaledToMemory } from '../../base/memory.js';
import type { Namespace } from '../../base/namespace.js';
import type { Sliced } from '../../base/structures/sliced.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { SavedMap } from '../store/saved-map.js';
import type { Store } from '../store/store.js';
import { compress, joinEvents, joinImages, readBlock } from './block.js';
import { type Block, BlockIndex, type FilteredBlock, FOUND_BLOCKS_MAX } from './block-index.js';
import { imageLengthOf, lengthOf, type Operations, type StoredEvent } from './event.js';
import { type Copy, SegmentDamage, SegmentFiles, type SegmentPart } from './files.js';
import { buildKeyFilter } from './key-filter.js';
import { type Page, type Selection, selects } from './selection.js';
import type { Chunk } from './tail.js';
import { comparePositions, endOf, type Position } from './token.js';

/** A checkpoint is cut into slices of this size, and a page ends at the first slice past it. */
const PAGE_BYTES = 512 * 1024;
/** Each append is synced, so an ordinary checkpoint makes one. That of a large commit makes one for each so much. */
const APPEND_BYTES = 8 * 1024 * 1024;
const SHARED_BYTES_MAX = 32 * 1024 * 1024;

/** History on disk: blocks of ready-made events, found through an index, so that a resume reads only what it watches. */
export class Archive {
  readonly files: SegmentFiles;
  /** Each namespace that has blocks, with all their operations and the last one's time. */
  readonly #namespaces: SavedMap<Namespace, { operations: Operations; through: ClusterTime }>;
  /** The blocks that were read last, so that the partitions of one stream, which read the same, load each only once. */
  readonly #shared = new LRUCache<string, readonly StoredEvent[]>({ maxSize: scaledToMemory(SHARED_BYTES_MAX) });
  readonly #blocks: BlockIndex;

  constructor({ directory, maps, database }: Store) {
    this.files = new SegmentFiles(directory, maps);
    this.#namespaces = maps.openLocal('archived');
    this.#blocks = new BlockIndex(database);
  }

  /** @param through The time of the chunk's last event. */
  *write(copy: Copy, chunk: Pick<Chunk, 'events'>, through: ClusterTime): Sliced {
    const written: FilteredBlock[] = [];
    let packed: ReturnType<typeof pack>[] = [];
    const append = () => {
      let start = this.files.append(copy, 'events', Buffer.concat(packed.map(({ events }) => events)));
      let imageStart = this.files.append(copy, 'images', Buffer.concat(packed.map(({ images }) => images)));
      for (const { block } of packed) {
        written.push({ ...block, segment: copy.segment, start, imageStart });
        start += block.length;
        imageStart += block.imageLength;
      }
      packed = [];
    };
    let packedBytes = 0;
    for (const { end, byNamespace } of slicesOf(chunk, through)) {
      for (const [namespace, events] of byNamespace) {
        const next = pack(namespace, events, end);
        packed.push(next);
        packedBytes += next.events.length + next.images.length;
        yield;
      }
      if (packedBytes < APPEND_BYTES) continue;
      append();
      packedBytes = 0;
    }
    append();
    for (const block of written) this.#index(block);
    this.files.keep(Object.assign(copy, { through }));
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
    for (const block of blocks) this.#index(block);
    this.files.keep(copy);
  }

  release(copy: Copy): void {
    this.#blocks.remove(copy);
    this.files.discard(copy);
  }

  namespacesSince(time: ClusterTime): Namespace[] {
    return [...this.#namespaces.entries()].flatMap(([namespace, { through }]) => (through >= time ? namespace : []));
  }

  /** Reads on from the position, no further than `limit`, which no block may straddle. */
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

    const events: StoredEvent[] = [];
    for (const block of blocks) {
      for (const event of this.#load(block, selection)) {
        if (selects(selection, event) && comparePositions(event, position) > 0) events.push(event);
      }
    }
    return { events: watched.length > 1 ? events.sort(comparePositions) : events, through };
  }

  /** What lies above the floors and at or below `through`. */
  measure(bounds: { historyFloor: ClusterTime; imageFloor: ClusterTime; through: ClusterTime }) {
    return this.#blocks.measure(bounds);
  }

  /** Deletes some index rows of expired blocks. Returns whether it found any. */
  forgetSome(floor: ClusterTime): boolean {
    if (!this.#blocks.forgetSome(floor)) return false;
    for (const [namespace, { through }] of this.#namespaces.entries()) {
      if (through <= floor) this.#namespaces.delete(namespace);
    }
    return true;
  }

  #index(block: FilteredBlock): void {
    const { operations = 0, through = 0 } = this.#namespaces.get(block.namespace) ?? {};
    this.#blocks.add(block);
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

  #load(block: Block, { wantsImages, partition }: Selection): readonly StoredEvent[] {
    const { namespace, segment, start, bytes, imageBytes } = block;
    const copy = this.files.get(segment) as Copy;
    const load = () => {
      const images = wantsImages ? this.#readPart(copy, block, 'images') : undefined;
      return readBlock(namespace, this.#readPart(copy, block, 'events') as Buffer, images);
    };
    if (!partition) return load();
    const name = `${copy.number} ${start} ${wantsImages}`;
    const events = this.#shared.get(name) ?? load();
    this.#shared.set(name, events, { size: bytes + (wantsImages ? imageBytes : 0) });
    return events;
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

/** Cuts even within a commit, so that no reader has to load the whole of a large transaction. */
function* slicesOf({ events }: Pick<Chunk, 'events'>, through: ClusterTime) {
  const newSlice = () => ({ end: endOf(through), byNamespace: new Map<Namespace, StoredEvent[]>(), bytes: 0 });
  let slice = newSlice();
  let previous: StoredEvent | undefined;
  for (const event of events) {
    // A rename is filed twice at one position, and a slice must not end between the two.
    if (previous && slice.bytes >= PAGE_BYTES && comparePositions(previous, event) < 0) {
      slice.end = previous;
      yield slice;
      slice = newSlice();
    }
    if (!slice.byNamespace.get(event.namespace)?.push(event)) slice.byNamespace.set(event.namespace, [event]);
    slice.bytes += lengthOf(event) + imageLengthOf(event);
    previous = event;
  }
  yield slice;
}

/** A block's stored parts, and all that can be said of it before it has a place. */
function pack(namespace: Namespace, members: readonly StoredEvent[], end: Position) {
  const [plainEvents, plainImages] = [joinEvents(members), joinImages(members)];
  const [events, images] = [compress(plainEvents), compress(plainImages)];
  const block = {
    namespace,
    through: end.time,
    throughIndex: end.index,
    operations: members.reduce((all, { operation }) => all | operation, 0),
    bytes: plainEvents.length,
    imageBytes: plainImages.length,
    length: events.length,
    sum: crc32(events),
    imageLength: images.length,
    imageSum: crc32(images),
    keyFilter: buildKeyFilter(members),
  };
  return { block, events, images };
}
