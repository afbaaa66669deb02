import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import Sqlite from 'better-sqlite3';
import { syncDirectory } from '../engine/files.js';
import { checkFormat } from '../engine/format.js';

/** Rises with any stored format inside the directory, so that an older release stops here, before it touches one. */
const DIRECTORY_FORMAT = 1;

/** A node's directory, held against every other daemon until `release`. */
export class DataDirectory {
  readonly path: string;
  readonly statePath: string;
  readonly journalPath: string;
  readonly #lock: Sqlite.Database;

  constructor(path: string) {
    this.path = resolve(path);
    this.statePath = join(this.path, 'state');
    this.journalPath = join(this.path, 'journal');
    const formatPath = join(this.path, 'format.json');
    if (existsSync(formatPath)) {
      checkFormat(`The data directory ${this.path}`, readFormat(formatPath), DIRECTORY_FORMAT);
    }
    try {
      mkdirSync(this.path, { recursive: true, mode: 0o700 });
      // The system frees SQLite's lock when its process dies, so there is never a stale one to clear.
      this.#lock = new Sqlite(join(this.path, 'lock'), { timeout: 0 }).exec(
        'PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE',
      );
      for (const inner of [this.statePath, this.journalPath]) mkdirSync(inner, { recursive: true, mode: 0o700 });
      writeFileSync(`${formatPath}.new`, `${JSON.stringify({ format: DIRECTORY_FORMAT })}\n`, { flush: true });
      renameSync(`${formatPath}.new`, formatPath);
      syncDirectory(this.path);
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      throw new Error(
        code === 'SQLITE_BUSY'
          ? `The data directory ${this.path} is in use by another Tesela node. Stop that node, or choose another directory with --data-dir.`
          : `Cannot write to the data directory ${this.path} (${message}). Make it writable, or choose another with --data-dir.`,
      );
    }
  }

  get journalBytes(): number {
    const sizeOf = (name: string) => statSync(join(this.journalPath, name)).size;
    return existsSync(this.journalPath)
      ? readdirSync(this.journalPath).reduce((total, name) => total + sizeOf(name), 0)
      : 0;
  }

  release(): void {
    this.#lock.close();
  }
}

function readFormat(path: string): number {
  try {
    const { format } = JSON.parse(readFileSync(path, 'utf8'));
    if (Number.isInteger(format)) return format;
    throw new Error('it names no format');
  } catch (error) {
    throw new Error(
      `Cannot read ${path} (${(error as Error).message}). Check that --data-dir names a Tesela data directory.`,
    );
  }
}
