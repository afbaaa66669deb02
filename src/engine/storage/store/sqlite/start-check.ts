import { statSync } from 'node:fs';
import { join } from 'node:path';
import { SCRUB_BYTES_A_SECOND } from '../../../base/limits.js';
import { STORE_FILE, SUMS_FILE, WAL_FILE } from './database.js';

/** So much is checked at every start. It takes about a tenth of a second. */
const ALWAYS_CHECKED_BYTES = 128 * 1024 * 1024;
/** The sums are written just after the pages, and a file system may round their times. */
const WRITTEN_TOGETHER_MS = 2000;

/**
 * How much of the store's file to check before it is opened. A running node finds damage within one round of its
 * scrubber. So a node that has been off for less than such a round is as well checked as one that kept running, and
 * need not read all of a large file. It does if it was off for longer, or if anything else has written to the file.
 */
export function bytesToCheckAtStart(directory: string): number {
  const statOf = (name: string) => statSync(join(directory, name), { throwIfNoEntry: false });
  const [store, sums, wal] = [statOf(STORE_FILE), statOf(SUMS_FILE), statOf(WAL_FILE)];
  if (!store || !sums) return Number.POSITIVE_INFINITY;
  const ranAtMs = Math.max(sums.mtimeMs, wal?.mtimeMs ?? 0);
  const offMs = Date.now() - ranAtMs;
  const roundMs = (1000 * store.size) / SCRUB_BYTES_A_SECOND;
  const isUntouched = store.mtimeMs <= ranAtMs + WRITTEN_TOGETHER_MS;
  return isUntouched && Math.abs(offMs) < roundMs ? ALWAYS_CHECKED_BYTES : Number.POSITIVE_INFINITY;
}
