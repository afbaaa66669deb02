import { closeSync, fsyncSync, openSync } from 'node:fs';

/** A new, renamed or deleted file survives a power cut only once its directory is synced. */
export function syncDirectory(path: string): void {
  const directory = openSync(path, 'r');
  try {
    fsyncSync(directory);
  } finally {
    closeSync(directory);
  }
}
