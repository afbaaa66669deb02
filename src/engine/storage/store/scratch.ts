import Sqlite from 'better-sqlite3';
import { CommandError } from '../../base/errors.js';
import type { Scratch } from '../../query/pipeline/batches.js';

/** SQLite unlinks a nameless database at once, so not even a crash leaves the file behind. */
export function openScratch(): Scratch {
  const database = new Sqlite('');
  // Each block is read once, and the default cache would cost every sort 16 MiB.
  database.exec(
    'PRAGMA page_size = 65536; PRAGMA cache_size = 4; PRAGMA journal_mode = MEMORY; CREATE TABLE blocks (bytes BLOB)',
  );
  const insert = database.prepare('INSERT INTO blocks VALUES (?)');
  const select = database.prepare<[number], Buffer>('SELECT bytes FROM blocks WHERE rowid = ?').pluck();
  return {
    write(block) {
      try {
        return Number(insert.run(block).lastInsertRowid);
      } catch (error) {
        if (!(error instanceof Sqlite.SqliteError && error.code === 'SQLITE_FULL')) throw error;
        throw new CommandError('OutOfDiskSpace', 'The temporary directory has no room for a sort or a grouping');
      }
    },
    read: (id) => select.get(id) as Buffer,
    close: () => void database.close(),
  };
}
