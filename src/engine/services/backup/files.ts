import { closeSync, fsyncSync, mkdirSync, openSync, readSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { syncDirectory } from '../../base/files.js';
import type { NodeId } from '../../base/peers.js';
import { HISTORY_DIRECTORY } from '../../storage/history/archive/files.js';
import { STORE_FILE } from '../../storage/store/sqlite/database.js';

// The base of a backup is the files of one or more nodes as they were at one checkpoint, in a folder for each node: its SQLite
// database, and those segments of history that no other node gave.

export interface BackupFile {
  readonly path: string;
  readonly bytes: number;
}

/** Gives the piece of a file that begins there. */
export type PieceReader = (file: BackupFile, start: number) => Buffer | Promise<Buffer>;

export const PIECE_BYTES = 1024 * 1024;
const SEGMENT_PATH = new RegExp(`^${HISTORY_DIRECTORY}/\\d+\\.(events|images)$`);

export const isNodeFolder = (name: string): boolean => /^n\d+$/.test(name);

/** The node that a file of a backup is from, and its path in that node's state directory. */
export function splitPath(path: string): [node: NodeId, inner: string] {
  const [node = '', ...rest] = path.split('/');
  return [node, rest.join('/')];
}

export const nodesOf = (files: readonly BackupFile[]): NodeId[] => [
  ...new Set(files.map(({ path }) => splitPath(path)[0])),
];

/** A list of files comes from a node or a disk, and must name nothing outside the directory. */
export function isBackupPath(path: string): boolean {
  const [node, inner] = splitPath(path);
  return isNodeFolder(node) && (inner === STORE_FILE || SEGMENT_PATH.test(inner));
}

export const pieceLength = ({ bytes }: BackupFile, start: number): number =>
  Math.max(0, Math.min(PIECE_BYTES, bytes - start));

export function readPiece(directory: string, file: BackupFile, start: number): Buffer {
  const piece = Buffer.allocUnsafe(pieceLength(file, start));
  const descriptor = openSync(join(directory, file.path), 'r');
  try {
    return piece.subarray(0, readSync(descriptor, piece, 0, piece.length, start));
  } finally {
    closeSync(descriptor);
  }
}

/** A file's content, whole and in order. */
export async function* piecesOf(file: BackupFile, read: PieceReader): AsyncGenerator<Buffer> {
  for (let start = 0; start < file.bytes; ) {
    const piece = await read(file, start);
    start += piece.length;
    if (piece.length === 0 || start > file.bytes) throw new Error(`${file.path} is not ${file.bytes} bytes long`);
    yield piece;
  }
}

/** Writes new files, durably and for their owner alone. */
export async function writeFiles(directory: string, files: readonly BackupFile[], read: PieceReader): Promise<void> {
  const folders = new Set([directory]);
  for (const file of files) {
    if (!isBackupPath(file.path)) throw new Error(`a backup names the file ${JSON.stringify(file.path)}`);
    const path = join(directory, file.path);
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    folders.add(dirname(path));
    const descriptor = openSync(path, 'wx', 0o600);
    try {
      for await (const piece of piecesOf(file, read)) writeFileSync(descriptor, piece);
      fsyncSync(descriptor);
    } finally {
      closeSync(descriptor);
    }
  }
  for (const folder of folders) syncDirectory(folder);
}
