import Sqlite from 'better-sqlite3';
import type { Key } from '../../../base/bson/key.js';
import { CommandError } from '../../../base/errors.js';
import type { Scratch } from '../../../query/pipeline/batches.js';

/** SQLite unlinks a nameless database at once, so not even a crash leaves the file behind. */
export function openTemporary(pageBytes: number, cacheBytes: number, table: string): Sqlite.Database {
  const database = new Sqlite('');
  database.exec(`
    PRAGMA page_size = ${pageBytes};
    PRAGMA cache_size = ${cacheBytes / pageBytes};
    PRAGMA journal_mode = MEMORY;
    CREATE TABLE ${table};
  `);
  return database;
}

export function ifThereIsRoom<T>(write: () => T): T {
  try {
    return write();
  } catch (error) {
    if (!(error instanceof Sqlite.SqliteError && error.code === 'SQLITE_FULL')) throw error;
    throw new CommandError('OutOfDiskSpace', 'The temporary directory has no room for what a query must set aside');
  }
}

export function openScratch(): Scratch {
  // Each block is read once, and the default cache would cost every sort 16 MiB.
  const database = openTemporary(65_536, 4 * 65_536, 'blocks (bytes BLOB)');
  const insert = database.prepare('INSERT INTO blocks VALUES (?)');
  const select = database.prepare<[number], Buffer>('SELECT bytes FROM blocks WHERE rowid = ?').pluck();
  return {
    write: (block) => ifThereIsRoom(() => Number(insert.run(block).lastInsertRowid)),
    read: (id) => select.get(id) as Buffer,
    close: () => void database.close(),
  };
}

/** A set of keys in a temporary file. */
export class ScratchKeys {
  static readonly CACHE_BYTES = 2 * 1024 * 1024;

  readonly #database = openTemporary(4096, ScratchKeys.CACHE_BYTES, 'keys (key TEXT PRIMARY KEY) WITHOUT ROWID').exec(
    'BEGIN',
  );
  readonly #insert = this.#database.prepare('INSERT OR IGNORE INTO keys VALUES (?)');
  readonly #find = this.#database.prepare('SELECT 1 FROM keys WHERE key = ?').pluck();

  /** Returns whether the key is new. */
  add(key: Key): boolean {
    return ifThereIsRoom(() => this.#insert.run(key).changes > 0);
  }

  has(key: Key): boolean {
    return this.#find.get(key) !== undefined;
  }

  close(): void {
    this.#database.close();
  }
}
