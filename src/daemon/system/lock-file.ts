import Sqlite from 'better-sqlite3';

export interface Lock {
  close(): void;
}

/**
 * Holds a file against every other process, or returns undefined if one holds it already. Node has no `flock`, so
 * this is SQLite's lock. The system frees it when its process dies, so there is never a stale one to clear.
 */
export function lockFile(path: string): Lock | undefined {
  const database = new Sqlite(path, { timeout: 0 });
  try {
    return database.exec('PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE');
  } catch (error) {
    database.close();
    if ((error as NodeJS.ErrnoException).code === 'SQLITE_BUSY') return undefined;
    throw error;
  }
}
