import type { LoadedPage } from '../../storage/history/archive/loaded-page.js';
import type { Page, Selection } from '../../storage/history/events/selection.js';
import type { History } from '../../storage/history/history.js';
import { comparePositions, type Position } from '../../storage/history/token.js';

const AHEAD_BYTES_MAX = 1536 * 1024;
/** A stream whose pages are smaller than this spends its time on finding them, which no other thread can do. */
const PAGE_BYTES_MIN = 128 * 1024;
/** One replaces the page that was taken, and the other lengthens the line. */
const LOADS_PER_PAGE_MAX = 2;

/** Reads one stream's pages from this node's disk. Other threads uncompress the next few while it works on one. */
export class ReadAhead {
  /** In order, for as long as memory is not needed. */
  #pages: WeakRef<LoadedPage[]> | undefined;

  constructor(
    private readonly history: Pick<History, 'load'>,
    private readonly selection: Selection,
  ) {}

  get isUnderWay(): boolean {
    return this.#pages !== undefined;
  }

  /** The page that begins right after the position. There is none if the tail, or only other nodes, have it. */
  read(position: Position): Page | undefined {
    const kept = this.#pages?.deref();
    const pages = kept?.[0] && comparePositions(kept[0].after, position) === 0 ? kept : [];
    const page = pages.shift() ?? this.history.load(position, this.selection);
    if (page && page.bytes >= PAGE_BYTES_MIN) this.#lengthen(pages, page);
    if (pages.length === 0) this.#pages = undefined;
    else if (pages !== kept) this.#pages = new WeakRef(pages);
    return page?.open();
  }

  #lengthen(pages: LoadedPage[], taken: LoadedPage): void {
    const hasRoom = () => pages.reduce((total, { bytes }) => total + bytes, 0) < AHEAD_BYTES_MAX;
    try {
      for (let count = 0; count < LOADS_PER_PAGE_MAX && hasRoom(); count++) {
        const next = this.history.load((pages.at(-1) ?? taken).through, this.selection);
        if (next) pages.push(next);
      }
    } catch {
      // The stream meets the same failure when it gets there, after the events that precede it.
    }
    for (const page of pages) page.uncompressInBackground();
  }
}
