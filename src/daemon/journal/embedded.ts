import {
  closeSync,
  fdatasyncSync,
  ftruncateSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  rmSync,
} from 'node:fs';
import { join } from 'node:path';
import type { Follower, Journal, Mark } from '../../engine/journal/journal.js';
import { JournalFile, Syncer } from './file.js';
import { frame, readFrames } from './frames.js';

const MiB = 1024 * 1024;
/** The journal is trimmed a file at a time. */
const FILE_BYTES_MAX = 16 * MiB;
/** A trim also ends the open file once it is this long, so that an idle node keeps little. */
const FILE_BYTES_IDLE_MAX = 64 * 1024;

/** A single node's journal: local files, each named by its first position. One fsync covers a record's whole batch. */
export class EmbeddedJournal implements Journal {
  readonly recordBytesMax = 64 * MiB;
  readonly #firstPositions: number[];
  readonly #syncer = new Syncer();
  #open: JournalFile | undefined;
  #position = 0;
  #follower: Follower | undefined;
  #appending: Promise<void> | undefined;

  constructor(private readonly directory: string) {
    mkdirSync(directory, { recursive: true });
    this.#firstPositions = readdirSync(directory)
      .filter((name) => /^\d+\.log$/.test(name))
      .map((name) => Number.parseInt(name, 10))
      .sort((a, b) => a - b);
  }

  /** Delivers what the files hold before it returns. */
  follow(after: Mark, follower: Follower): () => void {
    this.#position = after.position;
    try {
      this.#replay(follower);
      this.#follower = follower;
    } catch (error) {
      follower.failed(error as Error);
    }
    return () => {
      this.#follower = undefined;
    };
  }

  append(record: Buffer): Promise<void> {
    if (this.#appending || !this.#follower) return Promise.reject(new Error('the journal is busy or closed'));
    this.#appending = this.#append(record);
    return this.#appending;
  }

  /** Everything durable has been delivered already. */
  async barrier(): Promise<number> {
    return this.#position;
  }

  async trim({ position }: Mark): Promise<void> {
    await this.#appending;
    const positions = this.#firstPositions;
    if (!this.#follower) return;
    const holdsTrimmed = (positions.at(-1) ?? Number.POSITIVE_INFINITY) <= position;
    if (holdsTrimmed && !this.#appending && (this.#open?.bytes ?? 0) > FILE_BYTES_IDLE_MAX) this.#startFile();
    while (positions.length > 1 && (positions[1] as number) <= position + 1) {
      rmSync(this.#pathOf(positions.shift() as number));
    }
  }

  async close(): Promise<void> {
    this.#follower = undefined;
    await this.#appending;
    this.#open?.close();
    this.#open = undefined;
  }

  async #append(record: Buffer): Promise<void> {
    const position = this.#position + 1;
    try {
      const file = this.#open && this.#open.bytes < FILE_BYTES_MAX ? this.#open : this.#startFile();
      await file.append(frame(position, record));
    } catch (error) {
      // After a failed fsync the kernel may have dropped the pages, so trying again could report a false success.
      return this.#follower?.failed(error as Error);
    }
    this.#position = position;
    this.#appending = undefined;
    this.#follower?.deliver([{ position, revision: 0, record }]);
  }

  #replay(follower: Follower): void {
    for (const [at, first] of this.#firstPositions.entries()) {
      const next = this.#firstPositions[at + 1];
      if (next !== undefined && next <= this.#position + 1) continue;
      const path = this.#pathOf(first);
      if (first > this.#position + 1) {
        throw new Error(`The journal lacks the records between ${this.#position} and ${path}.`);
      }
      const { entries, soundBytes } = readFrames(path, readFileSync(path), first);
      if (next === undefined) this.#settle(path, soundBytes);
      follower.deliver(entries.filter(({ position }) => position > this.#position));
      this.#position = Math.max(this.#position, entries.at(-1)?.position ?? 0);
    }
  }

  /** Cuts a torn record off, and syncs one that was written whole: it is about to be read. */
  #settle(path: string, soundBytes: number): void {
    const descriptor = openSync(path, 'r+');
    ftruncateSync(descriptor, soundBytes);
    fdatasyncSync(descriptor);
    closeSync(descriptor);
  }

  #startFile(): JournalFile {
    const first = this.#position + 1;
    this.#open?.close();
    this.#open = new JournalFile(this.#pathOf(first), this.#syncer);
    if (this.#firstPositions.at(-1) !== first) this.#firstPositions.push(first);
    return this.#open;
  }

  #pathOf(first: number): string {
    return join(this.directory, `${String(first).padStart(16, '0')}.log`);
  }
}
