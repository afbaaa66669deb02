import { closeSync, fsyncSync, openSync, statSync, writeSync } from 'node:fs';

/** 0 for a file that is missing. */
export const sizeOf = (path: string): number => statSync(path, { throwIfNoEntry: false })?.size ?? 0;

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

/** Returns where the bytes end. A nearly full disk takes some of them before it refuses the rest. */
export function writeAt(descriptor: number, bytes: Buffer, start: number): number {
  for (let done = 0; done < bytes.length; ) {
    done += writeSync(descriptor, bytes, done, bytes.length - done, start + done);
  }
  return start + bytes.length;
}
