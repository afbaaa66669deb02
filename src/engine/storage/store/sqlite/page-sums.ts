import {
  closeSync,
  constants,
  existsSync,
  fdatasyncSync,
  fstatSync,
  ftruncateSync,
  openSync,
  readSync,
  rmSync,
} from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { Damage } from '../../../base/faults.js';
import { sizeOf, writeAt } from '../../../base/files.js';
import { PAGE_BYTES, STORE_FILE, SUMS_FILE, WAL_FILE } from './database.js';

/** A page's CRC-32 and its complement. Anything else, such as zeros or a damaged entry, says nothing of the page. */
const ENTRY_BYTES = 8;
/** The pages whose entries are read and written together. */
const GROUP_PAGES = 128;
const WAL_HEADER_BYTES = 32;
/** A frame of the WAL begins with its page's number, which counts from 1. */
const FRAME_BYTES = 24 + PAGE_BYTES;

const content = Buffer.allocUnsafeSlow(GROUP_PAGES * PAGE_BYTES);

const pagesBetween = (from: number, to: number) => Array.from({ length: to - from }, (_, at) => from + at);
const placeOf = (page: number) => (page % GROUP_PAGES) * ENTRY_BYTES;
const isKnown = (entries: Buffer, page: number) =>
  entries.readInt32LE(placeOf(page)) === ~entries.readInt32LE(placeOf(page) + 4);

/**
 * A checksum for each page of the store's file, since SQLite keeps none. The file changes only when the WAL is folded
 * into it. So the sums of the WAL's pages are durably forgotten before that and learnt again after, and a crash at any
 * point leaves no sum that is wrong.
 */
export class PageSums {
  readonly #storePath: string;
  readonly #store: number;
  readonly #sums: number;

  constructor(private readonly directory: string) {
    this.#storePath = join(directory, STORE_FILE);
    if (sizeOf(this.#storePath) === 0 && sizeOf(join(directory, SUMS_FILE)) > 0) {
      throw new Damage(`${this.#storePath} is missing or empty`);
    }
    this.#store = openSync(this.#storePath, constants.O_RDONLY | constants.O_CREAT, 0o600);
    try {
      this.#sums = openSync(join(directory, SUMS_FILE), constants.O_RDWR | constants.O_CREAT, 0o600);
    } catch (error) {
      closeSync(this.#store);
      throw error;
    }
  }

  /** Throws if a page that holds any of these bytes of the file has changed. */
  check(start = 0, length = Number.POSITIVE_INFINITY): void {
    const end = Math.min(this.#pageCount, Math.ceil((start + length) / PAGE_BYTES));
    const wanted = pagesBetween(Math.floor(start / PAGE_BYTES), end);
    this.#eachGroup(wanted, (pages, entries) => this.#check(pages, entries));
  }

  /**
   * Reads checked bytes of the store's file. Nothing else in this process may open that file while SQLite has it,
   * because closing any descriptor of a file drops all of the process's POSIX locks on it.
   */
  read(start: number, length: number): Buffer {
    const bytes = Buffer.allocUnsafe(length);
    this.check(start, length);
    return bytes.subarray(0, readSync(this.#store, bytes, 0, length, start));
  }

  /** Returns the WAL's pages. Each is checked a last time, or its damage would be summed as if it were meant. */
  forgetChanging(): number[] {
    const changing = this.#pagesInWal();
    const [pageCount, entryCount] = [this.#pageCount, fstatSync(this.#sums).size / ENTRY_BYTES];
    const summed = changing.filter((page) => page < entryCount);
    this.#eachGroup(summed, (pages, entries, start) => {
      const present = pages.filter((page) => page < pageCount);
      this.#check(present, entries);
      for (const page of pages) entries.fill(0, placeOf(page), placeOf(page) + ENTRY_BYTES);
      writeAt(this.#sums, entries, start);
    });
    if (summed.length > 0) fdatasyncSync(this.#sums);
    return changing;
  }

  /** Sums those that have no sum. It needs no fsync: one that is lost is learnt at the next start. */
  learn(changed = pagesBetween(0, this.#pageCount)): void {
    const pageCount = this.#pageCount;
    const present = changed.filter((page) => page < pageCount);
    this.#eachGroup(present, (pages, entries, start) => {
      const unknown = pages.filter((page) => !isKnown(entries, page));
      this.#sum(unknown, (page, sum) => entries.writeInt32LE(~sum, entries.writeInt32LE(sum, placeOf(page))));
      if (unknown.length > 0) writeAt(this.#sums, entries, start);
    });
    if (fstatSync(this.#sums).size > pageCount * ENTRY_BYTES) ftruncateSync(this.#sums, pageCount * ENTRY_BYTES);
  }

  /** Goes round a fold that happens whatever else does. If the disk fails, a sum may be lost but none is left wrong. */
  around(fold: () => void): void {
    let pages: number[] = [];
    try {
      pages = this.forgetChanging();
    } catch (error) {
      // Deleting takes neither room nor a descriptor.
      if (!(error instanceof Damage)) rmSync(join(this.directory, SUMS_FILE), { force: true });
    } finally {
      fold();
    }
    try {
      // The WAL stays if another program has the store open, and is folded when that closes it.
      if (!existsSync(join(this.directory, WAL_FILE))) this.learn(pages);
    } catch {
      // They are learnt at the next start.
    }
  }

  close(): void {
    closeSync(this.#sums);
    closeSync(this.#store);
  }

  get #pageCount(): number {
    return Math.ceil(fstatSync(this.#store).size / PAGE_BYTES);
  }

  /** Lists the pages in order, counted from 0. A frame that never committed only costs its page a new sum. */
  #pagesInWal(): number[] {
    const path = join(this.directory, WAL_FILE);
    if (!existsSync(path)) return [];
    const wal = openSync(path, 'r');
    try {
      const pages = new Set<number>();
      for (let at = WAL_HEADER_BYTES; readSync(wal, content, 0, 4, at) === 4; at += FRAME_BYTES) {
        pages.add(content.readUInt32BE(0) - 1);
      }
      pages.delete(-1);
      return [...pages].sort((a, b) => a - b);
    } finally {
      closeSync(wal);
    }
  }

  #eachGroup(pages: readonly number[], visit: (pages: number[], entries: Buffer, start: number) => void): void {
    const entries = Buffer.allocUnsafe(GROUP_PAGES * ENTRY_BYTES);
    for (const group of runsOf(pages, (page) => Math.floor(page / GROUP_PAGES))) {
      const start = Math.floor((group[0] as number) / GROUP_PAGES) * entries.length;
      entries.fill(0, readSync(this.#sums, entries, 0, entries.length, start));
      visit(group, entries, start);
    }
  }

  #check(pages: readonly number[], entries: Buffer): void {
    const known = pages.filter((page) => isKnown(entries, page));
    this.#sum(known, (page, sum) => {
      if (sum === entries.readInt32LE(placeOf(page))) return;
      throw new Damage(`${this.#storePath} is damaged: the page at byte ${page * PAGE_BYTES} fails its checksum`);
    });
  }

  /** Sums pages that all lie in one group. Neighbours are read together. */
  #sum(pages: readonly number[], take: (page: number, sum: number) => void): void {
    for (const run of runsOf(pages, (page, at) => page - at)) {
      const length = run.length * PAGE_BYTES;
      content.fill(0, readSync(this.#store, content, 0, length, (run[0] as number) * PAGE_BYTES), length);
      for (const [at, page] of run.entries()) {
        take(page, crc32(content.subarray(at * PAGE_BYTES, (at + 1) * PAGE_BYTES)) | 0);
      }
    }
  }
}

/** Cuts a list wherever the label changes. */
function* runsOf(pages: readonly number[], labelOf: (page: number, at: number) => number): Generator<number[]> {
  for (let first = 0, end = 0; first < pages.length; first = end) {
    const label = labelOf(pages[first] as number, first);
    while (end < pages.length && labelOf(pages[end] as number, end) === label) end++;
    yield pages.slice(first, end);
  }
}
