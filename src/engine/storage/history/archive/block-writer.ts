import { crc32 } from 'node:zlib';
import { compressSync } from 'lz4-napi';
import type { BlockIndex, FilteredBlock } from './block-index.js';
import { appendToCopy, type Copy } from './files.js';

/** Each append is synced, so an ordinary checkpoint makes one. That of a large commit makes one for each so much. */
const APPEND_BYTES = 8 * 1024 * 1024;

/** A block before it has been compressed and given a place. */
export interface PlainBlock
  extends Pick<FilteredBlock, 'namespace' | 'through' | 'throughIndex' | 'operations' | 'keyFilter'> {
  readonly events: Buffer;
  readonly images: Buffer;
}

type UnplacedBlock = Omit<FilteredBlock, 'segment' | 'start' | 'imageStart'>;

const compress = (part: Buffer): Buffer => (part.length > 0 ? compressSync(part) : part);

/** Compresses blocks, appends them to a copy's files and lists them in the index. */
export class BlockWriter {
  #compressed: { block: UnplacedBlock; events: Buffer; images: Buffer }[] = [];
  #compressedBytes = 0;
  readonly #written: FilteredBlock[] = [];

  /** @param copy Is brought up to date as its files grow. */
  constructor(
    private readonly stateDirectory: string,
    private readonly index: BlockIndex,
    readonly copy: Copy,
  ) {}

  add(plain: PlainBlock): void {
    const { namespace, through, throughIndex, operations, keyFilter } = plain;
    const [events, images] = [compress(plain.events), compress(plain.images)];
    const block = {
      namespace,
      through,
      throughIndex,
      operations,
      keyFilter,
      bytes: plain.events.length,
      imageBytes: plain.images.length,
      length: events.length,
      sum: crc32(events),
      imageLength: images.length,
      imageSum: crc32(images),
    };
    this.#compressed.push({ block, events, images });
    this.#compressedBytes += events.length + images.length;
    if (this.#compressedBytes >= APPEND_BYTES) this.#append();
  }

  /** The blocks are durable after this, and readers find all of them at once. */
  finish(): void {
    this.#append();
    for (const block of this.#written.splice(0)) {
      this.index.add(block);
      this.copy.through = block.through;
    }
  }

  #append(): void {
    const { stateDirectory, copy } = this;
    const compressed = this.#compressed;
    let start = appendToCopy(stateDirectory, copy, 'events', Buffer.concat(compressed.map(({ events }) => events)));
    let imageStart = appendToCopy(
      stateDirectory,
      copy,
      'images',
      Buffer.concat(compressed.map(({ images }) => images)),
    );
    for (const { block } of compressed) {
      this.#written.push({ ...block, segment: copy.segment, start, imageStart });
      start += block.length;
      imageStart += block.imageLength;
    }
    [this.#compressed, this.#compressedBytes] = [[], 0];
  }
}
