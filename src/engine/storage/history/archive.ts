import { crc32 } from 'node:zlib';
import type { Namespace } from '../../base/namespace.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { Statement } from '../store/database.js';
import type { SavedMap } from '../store/saved-map.js';
import type { Store } from '../store/store.js';
import { compress, joinEvents, joinImages, readBlock } from './block.js';
import { BlockCache } from './block-cache.js';
import { imageLengthOf, lengthOf, type Operations, type StoredEvent } from './event.js';
import { type Copy, SegmentDamage, SegmentFiles, type SegmentPart } from './files.js';
import { type Page, type Selection, selects } from './selection.js';
import type { Chunk } from './tail.js';
import { comparePositions, endOf, type Position } from './token.js';

/** One namespace's events from one slice of a checkpoint, lying together in a segment. */
export interface Block {
  readonly namespace: Namespace;
  /** The position at which its slice ends. */
  readonly through: ClusterTime;
  readonly throughIndex: number;
  readonly operations: Operations;
  readonly segment: number;
  /** Of its events, and of its images, before compression. */
  readonly bytes: number;
  readonly imageBytes: number;
  /** Where each lies in its file, and the CRC-32 of what lies there. */
  readonly start: number;
  readonly length: number;
  readonly sum: number;
  readonly imageStart: number;
  readonly imageLength: number;
  readonly imageSum: number;
}

/** A checkpoint is cut into slices of this size, and a page ends at the first slice past either bound. */
const PAGE_BYTES = 512 * 1024;
const PAGE_BLOCKS_MAX = 256;
/** Up to here each watched namespace is looked up by itself; beyond, one pass in time order is cheaper. */
const NAMESPACE_LOOKUPS_MAX = 128;
const FORGET_BLOCKS_MAX = 2000;

/** History on disk: blocks of ready-made events, found through an index, so that a resume reads only what it watches. */
export class Archive {
  readonly files: SegmentFiles;
  /** Each namespace that has blocks, with all their operations and the last one's time. */
  readonly #namespaces: SavedMap<Namespace, { operations: Operations; through: ClusterTime }>;
  readonly #shared = new BlockCache();
  readonly #sql;

  constructor({ directory, maps, database }: Store) {
    this.files = new SegmentFiles(directory, maps);
    this.#namespaces = maps.openLocal('archived');
    const prepare = <Row>(sql: string): Statement<Row> => database.prepare<unknown[], Row>(sql);
    const inBounds = '(through, throughIndex) > (@time, @index) AND through <= @through';
    const blocksIn = (table: string, condition: string) =>
      prepare<Block>(`SELECT * FROM ${table} WHERE ${inBounds} ${condition} ORDER BY through, throughIndex`);
    const finders = (table: string, condition: string) => ({
      pageEnd: prepare<ClusterTime>(
        `SELECT through FROM ${table} WHERE ${inBounds} ${condition} ORDER BY through LIMIT 1 OFFSET ${PAGE_BLOCKS_MAX}`,
      ).pluck(),
      blocks: blocksIn(table, condition),
    });
    const beginningIn = (start: keyof Block) =>
      prepare<Block>(
        `SELECT * FROM blocks WHERE through BETWEEN @segment AND @through AND ${start} >= @from AND ${start} < @to`,
      );
    this.#sql = {
      insert: prepare(
        `INSERT INTO blocks VALUES (@namespace, @through, @throughIndex, @operations, @segment,
           @bytes, @imageBytes, @start, @length, @sum, @imageStart, @imageLength, @imageSum)`,
      ),
      ofNamespace: blocksIn('blocks NOT INDEXED', 'AND namespace = @namespace'),
      byNamespace: finders('blocks NOT INDEXED', 'AND namespace IN (SELECT value FROM json_each(@namespaces))'),
      byTime: finders('blocks', ''),
      measure: prepare<{ bytes: number; imageBytes: number }>(
        `SELECT total(iif(through > @historyFloor, bytes, 0)) AS bytes,
                total(iif(through > @imageFloor, imageBytes, 0)) AS imageBytes
         FROM blocks WHERE through <= @through`,
      ),
      within: prepare<Block>('SELECT * FROM blocks WHERE through BETWEEN ? AND ?'),
      beginningIn: { events: beginningIn('start'), images: beginningIn('imageStart') },
      deleteWithin: prepare('DELETE FROM blocks WHERE through BETWEEN ? AND ?'),
      forget: prepare(`DELETE FROM blocks WHERE through <= ? LIMIT ${FORGET_BLOCKS_MAX}`),
    };
  }

  /** @param through The time of the chunk's last event. */
  write(copy: Copy, chunk: Chunk, through: ClusterTime): void {
    const packed = slicesOf(chunk, through).flatMap(({ end, byNamespace }) =>
      [...byNamespace].map(([namespace, events]) => pack(namespace, events, end)),
    );
    let start = this.files.append(copy, 'events', Buffer.concat(packed.map(({ events }) => events)));
    let imageStart = this.files.append(copy, 'images', Buffer.concat(packed.map(({ images }) => images)));
    for (const { block } of packed) {
      this.#index({ ...block, segment: copy.segment, start, imageStart });
      start += block.length;
      imageStart += block.imageLength;
    }
    this.files.keep(Object.assign(copy, { through }));
  }

  blocksOf({ segment, through }: Copy): Block[] {
    return this.#sql.within.all(segment, through);
  }

  /** Throws if a block that begins in this piece of a file is damaged. */
  check(copy: Copy, part: SegmentPart, start: number, length: number): void {
    const bounds = { ...copy, from: start, to: start + length };
    for (const block of this.#sql.beginningIn[part].all(bounds)) this.#readPart(copy, block, part);
  }

  /** Takes in a segment whose files were copied from another node, with that node's blocks. */
  adopt(copy: Copy, blocks: readonly Block[]): void {
    for (const block of blocks) this.#index(block);
    this.files.keep(copy);
  }

  release(copy: Copy): void {
    this.#sql.deleteWithin.run(copy.segment, copy.through);
    this.files.discard(copy);
  }

  namespacesSince(time: ClusterTime): Namespace[] {
    return [...this.#namespaces.entries()].flatMap(([namespace, { through }]) => (through >= time ? namespace : []));
  }

  /** Reads on from the position, no further than `limit`, which no block may straddle. */
  read(position: Position, selection: Selection, limit: ClusterTime): Page {
    const after = comparePositions(position, endOf(position.time)) < 0 ? position.time - 1 : position.time;
    const watched = this.#watched(selection, after);
    const { found, end } = this.#find(watched, position, limit);

    const blocks: Block[] = [];
    let through = endOf(end);
    let [bytes, foundCount] = [0, 0];
    let previous: Block | undefined;
    for (const block of found) {
      const isFull = bytes >= PAGE_BYTES || foundCount++ > PAGE_BLOCKS_MAX;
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
    return this.#sql.measure.get(bounds) as { bytes: number; imageBytes: number };
  }

  /** Deletes some index rows of expired blocks. Returns whether it found any. */
  forgetSome(floor: ClusterTime): boolean {
    if (this.#sql.forget.run(floor).changes === 0) return false;
    for (const [namespace, { through }] of this.#namespaces.entries()) {
      if (through <= floor) this.#namespaces.delete(namespace);
    }
    return true;
  }

  #index(block: Block): void {
    const { operations = 0, through = 0 } = this.#namespaces.get(block.namespace) ?? {};
    this.#sql.insert.run(block);
    this.#namespaces.set(block.namespace, {
      operations: operations | block.operations,
      through: Math.max(through, block.through),
    });
  }

  /** Blocks in order, and the time through which they are all there are. */
  #find(watched: readonly Namespace[], { time, index }: Position, limit: ClusterTime) {
    const bounds = { time, index, through: limit };
    if (watched.length === 1)
      return { found: this.#sql.ofNamespace.iterate({ ...bounds, namespace: watched[0] }), end: limit };
    // Those of several namespaces must be sorted before the first is given, so they are bounded first.
    const finder = watched.length <= NAMESPACE_LOOKUPS_MAX ? this.#sql.byNamespace : this.#sql.byTime;
    const namespaces = JSON.stringify(watched);
    const end = finder.pageEnd.get({ ...bounds, namespaces }) ?? limit;
    return { found: finder.blocks.iterate({ ...bounds, namespaces, through: end }), end };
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
    return this.#shared.get(`${copy.number} ${start} ${wantsImages}`, bytes + (wantsImages ? imageBytes : 0), load);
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
function slicesOf({ events }: Chunk, through: ClusterTime) {
  const newSlice = () => ({ end: endOf(through), byNamespace: new Map<Namespace, StoredEvent[]>(), bytes: 0 });
  let slice = newSlice();
  const slices = [slice];
  let previous: StoredEvent | undefined;
  for (const event of events) {
    // A rename is filed twice at one position, and a slice must not end between the two.
    if (previous && slice.bytes >= PAGE_BYTES && comparePositions(previous, event) < 0) {
      slice.end = previous;
      slice = newSlice();
      slices.push(slice);
    }
    if (!slice.byNamespace.get(event.namespace)?.push(event)) slice.byNamespace.set(event.namespace, [event]);
    slice.bytes += lengthOf(event) + imageLengthOf(event);
    previous = event;
  }
  return slices;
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
  };
  return { block, events, images };
}
