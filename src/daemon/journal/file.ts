import { closeSync, fdatasync, fdatasyncSync, openSync } from 'node:fs';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import { syncDirectory, writeAt } from '../../engine/base/files.js';
import { FILE_HEADER } from './frames.js';

const ZEROS = Buffer.alloc(1024 * 1024);
const GROWTH_BYTES_MIN = 64 * 1024;
/** Handing an fsync to a thread and back costs about this much, so a quicker one is waited for in place. */
const INLINE_SYNC_MS_MAX = 0.3;
/** While syncs are slow, one in this many is timed in place, to see whether they still are. */
const SYNCS_PER_PROBE = 256;

const syncInThread = promisify(fdatasync);

/** Calls fdatasync on the event loop while the disk answers quickly, and on a thread when it does not. */
export class Syncer {
  #typicalMs = 0;
  #count = 0;

  sync(descriptor: number): Promise<void> | undefined {
    const isProbe = this.#typicalMs > INLINE_SYNC_MS_MAX;
    if (isProbe && ++this.#count % SYNCS_PER_PROBE !== 0) return syncInThread(descriptor);
    const startedMs = performance.now();
    fdatasyncSync(descriptor);
    // Capped, so that it takes a run of slow syncs, and not one, to change over.
    const tookMs = Math.min(performance.now() - startedMs, 2 * INLINE_SYNC_MS_MAX);
    this.#typicalMs += (tookMs - this.#typicalMs) / (isProbe ? 1 : 16);
    return undefined;
  }
}

/**
 * The journal file that is being written. It is filled with zeros ahead of its records, because syncing bytes
 * that a file already has is several times quicker than syncing its growth.
 */
export class JournalFile {
  /** Where its records end. */
  bytes = 0;
  #filledBytes = 0;
  readonly #descriptor: number;

  constructor(
    path: string,
    private readonly syncer: Syncer,
  ) {
    this.#descriptor = openSync(path, 'w');
    try {
      this.bytes = writeAt(this.#descriptor, FILE_HEADER, 0);
      syncDirectory(dirname(path));
    } catch (error) {
      this.close();
      throw error;
    }
  }

  /** The frame is durable once the result has been awaited. */
  append(frame: Buffer): Promise<void> | undefined {
    this.bytes = writeAt(this.#descriptor, frame, this.bytes);
    const growthBytes = Math.min(Math.max(this.bytes, GROWTH_BYTES_MIN), ZEROS.length);
    // Ahead of large frames, zeros would only double the bytes written.
    if (this.bytes > this.#filledBytes && frame.length < growthBytes / 4) {
      this.#filledBytes = writeAt(this.#descriptor, ZEROS.subarray(0, growthBytes), this.bytes);
    }
    return this.syncer.sync(this.#descriptor);
  }

  /** Writes where the next frame will go, and does not sync. */
  note(bytes: Buffer): void {
    writeAt(this.#descriptor, bytes, this.bytes);
  }

  close(): void {
    closeSync(this.#descriptor);
  }
}
