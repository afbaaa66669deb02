import { closeSync, fsyncSync, openSync } from 'node:fs';

export function syncFile(path: string): void {
  const file = openSync(path, 'r');
  try {
    fsyncSync(file);
  } finally {
    closeSync(file);
  }
}

/** A new, renamed or deleted file survives a power cut only once its directory is synced. */
export const syncDirectory = syncFile;
