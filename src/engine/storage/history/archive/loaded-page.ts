import { uncompress, uncompressSync } from 'lz4-napi';
import { int32At } from '../../../base/bson/layout.js';
import { scarceMemoryBytes } from '../../../base/memory.js';
import type { Namespace } from '../../../base/namespace.js';
import type { Page, Selection } from '../events/selection.js';
import { comparePositions, type Position } from '../token.js';
import { eventsOf } from './block.js';

/** Handing a shorter part to another thread costs about as much as it saves. */
const BACKGROUND_BYTES_MIN = 64 * 1024;
/** For the whole process. The journal's syncs use the same threads, and must not queue behind replays. */
const BACKGROUND_JOBS_MAX = 3;
let backgroundJobCount = 0;

/** A block's events or its images, as they were read from their file. */
export class LoadedPart {
  /** Before compression. */
  readonly length: number;
  #plain: Buffer | undefined;
  #isStarted = false;

  constructor(private readonly stored: Buffer) {
    this.length = int32At(stored, 0);
  }

  /** It never waits for another thread, so nothing but speed depends on how far one has come. */
  get plain(): Buffer {
    this.#plain ??= uncompressSync(this.stored);
    return this.#plain;
  }

  async uncompressInBackground(): Promise<void> {
    if (this.#isStarted || this.#plain || this.length < BACKGROUND_BYTES_MIN) return;
    // The library's allocator keeps up to 500 MiB of what other threads have uncompressed, which a small node lacks.
    if (backgroundJobCount >= BACKGROUND_JOBS_MAX || scarceMemoryBytes() !== undefined) return;
    this.#isStarted = true;
    backgroundJobCount++;
    // `plain` meets any failure again, and has a caller to tell.
    const plain = await uncompress(this.stored).catch(() => undefined);
    backgroundJobCount--;
    this.#plain ??= plain;
  }
}

export interface LoadedBlock {
  readonly namespace: Namespace;
  readonly events: LoadedPart;
  /** If they are wanted, and have not expired. */
  readonly images: LoadedPart | undefined;
}

export const lengthOfBlock = ({ events, images }: LoadedBlock): number => events.length + (images?.length ?? 0);

/** The blocks of a page. Where it ends is known before they are opened, so a reader can load the next meanwhile. */
export class LoadedPage {
  constructor(
    readonly after: Position,
    readonly through: Position,
    private readonly blocks: readonly LoadedBlock[],
    private readonly selection: Selection,
  ) {}

  /** Before compression. */
  get bytes(): number {
    return this.blocks.reduce((total, block) => total + lengthOfBlock(block), 0);
  }

  uncompressInBackground(): void {
    for (const { events, images } of this.blocks) {
      void events.uncompressInBackground();
      void images?.uncompressInBackground();
    }
  }

  open(): Page {
    const { after, through, selection } = this;
    const [first = [], ...others] = this.blocks.map(({ namespace, events, images }) =>
      eventsOf(namespace, events.plain, images?.plain, selection, after),
    );
    return { events: others.length > 0 ? first.concat(...others).sort(comparePositions) : first, through };
  }
}
