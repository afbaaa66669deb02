import { CommandError } from '../base/errors.js';
import type { LocalCore } from './core.js';
import { trimmableMark } from './trimming.js';

/** Half of etcd's quota, so that the records which repair a cluster still fit. */
const JOURNAL_BACKLOG_BYTES_MAX = 1024 ** 3;
/** Left free for ticks, checkpoints and the deletes that make room. */
const RESERVE_BYTES_MAX = 256 * 1024 * 1024;
/** A byte of a commit reaches the journal, SQLite's WAL and file, the old versions and history. */
const WRITE_AMPLIFICATION = 5;
/** Other programs and other nodes fill the disk too, so room is measured again after this much. */
const ALLOWANCE_BYTES_MAX = 4 * 1024 * 1024;

/** Refuses users' writes while there is no room for them. Retention is a promise, so history never gives way. */
export class Admission {
  #allowanceBytes = 0;

  constructor(private readonly core: LocalCore) {}

  /** Forgets the last measurement. */
  expire(): void {
    this.#allowanceBytes = 0;
  }

  /** @param freesSpace Deletes may use half of the reserve. */
  admit(bytes: number, freesSpace: boolean): void {
    if (bytes > this.#allowanceBytes) this.#measure(bytes, freesSpace);
    this.#allowanceBytes -= bytes;
  }

  #measure(bytes: number, freesSpace: boolean): void {
    const { replica, state } = this.core;
    if (state.head.applied.bytes - trimmableMark(state).bytes > JOURNAL_BACKLOG_BYTES_MAX) {
      throw new CommandError(
        'OutOfDiskSpace',
        'Writes are refused because the journal cannot be trimmed: most nodes have not saved it. See `tesela node list`.',
      );
    }
    const { freeBytes, totalBytes } = replica.store.disk;
    const reserveBytes = Math.min(RESERVE_BYTES_MAX, totalBytes / 8);
    const roomBytes = (freeBytes - reserveBytes) / WRITE_AMPLIFICATION - replica.unsavedBytes;
    if (bytes > roomBytes + (freesSpace ? reserveBytes / 2 / WRITE_AMPLIFICATION : 0)) {
      throw new CommandError(
        'OutOfDiskSpace',
        `Writes are refused because the disk is nearly full (${freeBytes} bytes free). ` +
          'Free some space, or lower teselaHistoryRetention (tesela config set history-retention).',
      );
    }
    this.#allowanceBytes = Math.min(roomBytes, ALLOWANCE_BYTES_MAX);
  }
}
