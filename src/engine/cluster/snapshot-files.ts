import { closeSync, fsyncSync, mkdirSync, openSync, readSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { syncDirectory } from '../files.js';
import { HISTORY_DIRECTORY } from '../history/files.js';
import { STORE_FILE } from '../store/database.js';

// A snapshot is a checkpoint's files as they are: the SQLite database and the history segments. A node that catches
// up, a backup and a restore all copy one.

export interface SnapshotFile {
  /** Within the state directory. */
  readonly path: string;
  readonly bytes: number;
}

/** Gives the piece of a file that begins there. */
export type PieceReader = (file: SnapshotFile, start: number) => Buffer | Promise<Buffer>;

const PIECE_BYTES = 1024 * 1024;
const SEGMENT_PATH = new RegExp(`^${HISTORY_DIRECTORY}/\\d+\\.(events|images)$`);

/** A list of files comes from a peer, a node or a disk, and must name nothing outside the directory. */
export const isSnapshotPath = (path: string): boolean => path === STORE_FILE || SEGMENT_PATH.test(path);

export function readPiece(directory: string, { path, bytes }: SnapshotFile, start: number): Buffer {
  const piece = Buffer.allocUnsafe(Math.max(0, Math.min(PIECE_BYTES, bytes - start)));
  const file = openSync(join(directory, path), 'r');
  try {
    return piece.subarray(0, readSync(file, piece, 0, piece.length, start));
  } finally {
    closeSync(file);
  }
}

/** A file's content, whole and in order. */
export async function* piecesOf(file: SnapshotFile, read: PieceReader): AsyncGenerator<Buffer> {
  for (let start = 0; start < file.bytes; ) {
    const piece = await read(file, start);
    start += piece.length;
    if (piece.length === 0 || start > file.bytes) throw new Error(`${file.path} is not ${file.bytes} bytes long`);
    yield piece;
  }
}

/** Writes new files, durably and for their owner alone. */
export async function writeSnapshot(
  directory: string,
  files: readonly SnapshotFile[],
  read: PieceReader,
): Promise<void> {
  mkdirSync(join(directory, HISTORY_DIRECTORY), { recursive: true, mode: 0o700 });
  for (const file of files) {
    if (!isSnapshotPath(file.path)) throw new Error(`a snapshot names the file ${JSON.stringify(file.path)}`);
    const descriptor = openSync(join(directory, file.path), 'wx', 0o600);
    try {
      for await (const piece of piecesOf(file, read)) writeFileSync(descriptor, piece);
      fsyncSync(descriptor);
    } finally {
      closeSync(descriptor);
    }
  }
  syncDirectory(join(directory, HISTORY_DIRECTORY));
  syncDirectory(directory);
}
