import {
  closeSync,
  fdatasyncSync,
  ftruncateSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { Damage } from '../../engine/base/faults.js';
import { sizeOf, writeAt } from '../../engine/base/files.js';
import type { Follower, Journal, Mark } from '../../engine/storage/journal/journal.js';
import { JournalFile, Syncer } from './file.js';
import { frame, readFrames, receipt } from './frames.js';

const MiB = 1024 * 1024;
/** The journal is trimmed a file at a time. */
const FILE_BYTES_MAX = 16 * MiB;
/** A trim also ends the open file once it is this long, so that an idle node keeps little. */
const FILE_BYTES_IDLE_MAX = 64 * 1024;

/** Names the newest file, whose loss nothing else would show. It lies outside the folder, and may lag after a crash. */
const newestPathOf = (directory: string) => `${directory}.newest`;

const nameOf = (first: number) => `${String(first).padStart(16, '0')}.log`;

/** A single node's journal: local files, each named by its first position. One fsync covers a record's whole batch. */
export class EmbeddedJournal implements Journal {
  /** The largest document fits one record, and one record is written in a few tens of milliseconds. */
  readonly recordBytesMax = 20 * MiB;
  readonly flightsMax = 1;
  #firstPositions: number[] = [];
  readonly #syncer = new Syncer();
  #open: JournalFile | undefined;
  #position = 0;
  #follower: Follower | undefined;
  #appending: Promise<void> | undefined;

  constructor(private readonly directory: string) {
    mkdirSync(directory, { recursive: true });
  }

  static remove(directory: string): void {
    for (const path of [newestPathOf(directory), directory]) rmSync(path, { recursive: true, force: true });
  }

  /** Delivers what the files hold before it returns, unless an earlier follower's append has yet to end. */
  follow(after: Mark, follower: Follower): () => void {
    let isFollowing = true;
    const begin = () => {
      if (!isFollowing) return;
      this.#position = after.position;
      this.#follower = follower;
      try {
        this.#endFile();
        this.#listFiles();
        this.#replay(follower);
      } catch (error) {
        this.#fail(error);
      }
    };
    if (this.#appending) void this.#appending.then(begin);
    else begin();
    return () => {
      isFollowing = false;
      if (this.#follower === follower) this.#follower = undefined;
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
    this.#endFile();
  }

  async #append(record: Buffer): Promise<void> {
    const position = this.#position + 1;
    try {
      const file = this.#open && this.#open.bytes < FILE_BYTES_MAX ? this.#open : this.#startFile();
      await file.append(frame(position, record));
      file.note(receipt(position + 1));
    } catch (error) {
      // The caller has yet to note this append, if it failed before its first wait.
      await undefined;
      this.#appending = undefined;
      return this.#fail(error);
    }
    this.#position = position;
    this.#appending = undefined;
    this.#follower?.deliver([{ position, revision: 0, record }]);
  }

  /** After a failed fsync the kernel may have dropped the pages, so trying again could report a false success. */
  #fail(error: unknown): void {
    const follower = this.#follower;
    this.#follower = undefined;
    follower?.failed(error as Error);
  }

  #listFiles(): void {
    const names = readdirSync(this.directory).filter((name) => /^\d+\.log$/.test(name));
    this.#firstPositions = names.sort().map((name) => Number.parseInt(name, 10));
    const newestPath = newestPathOf(this.directory);
    const newest = sizeOf(newestPath) > 0 ? readFileSync(newestPath, 'latin1') : '';
    if (/^\d+\.log$/.test(newest) && newest > (names.at(-1) ?? '')) {
      throw new Damage(`${join(this.directory, newest)} is missing`);
    }
  }

  #replay(follower: Follower): void {
    for (const [at, first] of this.#firstPositions.entries()) {
      const next = this.#firstPositions[at + 1];
      if (next !== undefined && next <= this.#position + 1) continue;
      const path = this.#pathOf(first);
      if (first > this.#position + 1) {
        throw new Damage(`the journal lacks the records between ${this.#position} and ${path}`);
      }
      const bytes = readFileSync(path);
      const { entries, soundBytes, lastStart } = readFrames(path, bytes, first);
      if (next === undefined) settle(path, bytes.subarray(0, soundBytes), lastStart);
      if (this.#follower !== follower) return;
      follower.deliver(entries.filter(({ position }) => position > this.#position));
      this.#position = Math.max(this.#position, entries.at(-1)?.position ?? 0);
    }
  }

  #startFile(): JournalFile {
    const first = this.#position + 1;
    this.#endFile();
    this.#open = new JournalFile(this.#pathOf(first), this.#syncer);
    if (this.#firstPositions.at(-1) !== first) this.#firstPositions.push(first);
    const newestPath = newestPathOf(this.directory);
    writeFileSync(newestPath, nameOf(first), { flag: sizeOf(newestPath) > 0 ? 'r+' : 'w' });
    return this.#open;
  }

  #endFile(): void {
    const file = this.#open;
    this.#open = undefined;
    file?.close();
  }

  #pathOf(first: number): string {
    return join(this.directory, nameOf(first));
  }
}

/**
 * Cuts a torn record off, and makes the last whole one durable, since it is about to be read. That one is written
 * again first: if its fsync failed, the kernel still shows the bytes but would not write them for another.
 */
function settle(path: string, sound: Buffer, lastStart: number): void {
  const descriptor = openSync(path, 'r+');
  try {
    ftruncateSync(descriptor, sound.length);
    writeAt(descriptor, sound.subarray(lastStart), lastStart);
    fdatasyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}
