import { createHash, type Hash } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import type { BackupFile, PieceReader } from '../../engine/services/backup/files.js';
import { CopyProgress } from '../output/progress.js';
import { type SummedFile, totalBytes } from './manifest.js';

export interface Pass {
  /** For the progress line. */
  readonly verb: string;
  readonly files: readonly BackupFile[];
  readonly read: PieceReader;
  readonly interruption: AbortSignal;
}

/** Lets `consume` read every file in order, with progress, and returns the checksums of just what it was given. */
export async function sumWhile(
  { verb, files, read, interruption }: Pass,
  consume: (read: PieceReader) => Promise<void>,
): Promise<SummedFile[]> {
  const progress = new CopyProgress(verb, totalBytes(files));
  const hashes = new Map(files.map((file) => [file, createHash('sha256')]));
  try {
    await consume(async (file, start) => {
      // Files are read and written without yielding, and a signal is only heard between turns.
      await setImmediate();
      interruption.throwIfAborted();
      const piece = await read(file, start);
      (hashes.get(file) as Hash).update(piece);
      progress.add(piece.length);
      return piece;
    });
  } finally {
    progress.clear();
  }
  return [...hashes].map(([{ path, bytes }, hash]) => ({ path, bytes, sha256: hash.digest('hex') }));
}
