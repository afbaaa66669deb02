import { lstatSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { LOCK_FILE } from './data-directory.js';
import { lockFile } from './system/lock-file.js';

const PREFIX = 'tesela-temporary-';
/** A younger directory may be one whose node has yet to take its lock. */
const ABANDONED_AFTER_MS = 60_000;

const remove = (path: string) => rmSync(path, { recursive: true, force: true, maxRetries: 3 });

/** A new data directory that is removed when this process exits or, if it is killed, by the next to make one. */
export function makeScratchDirectory(): string {
  for (const name of readdirSync(tmpdir())) if (name.startsWith(PREFIX)) removeIfAbandoned(join(tmpdir(), name));
  const path = mkdtempSync(join(tmpdir(), PREFIX));
  process.on('exit', () => remove(path));
  return path;
}

function removeIfAbandoned(path: string): void {
  try {
    const stats = lstatSync(path);
    const isOwn = stats.isDirectory() && stats.uid === process.getuid?.();
    const lock = isOwn && Date.now() - stats.mtimeMs > ABANDONED_AFTER_MS && lockFile(join(path, LOCK_FILE));
    if (!lock) return;
    lock.close();
    remove(path);
  } catch {
    // Another node is removing it too. Whatever is left does not keep this one from starting.
  }
}
