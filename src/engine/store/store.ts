import { mkdirSync, statfsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Key } from '../bson/key.js';
import { type Database, openDatabase, STORE_FILE } from './database.js';
import { DOCUMENTS, KEYS } from './packed.js';
import { SavedMaps } from './saved-map.js';
import { VersionedTable } from './versioned-table.js';

/** Pages that one checkpoint gives back to the file system. */
const VACUUM_PAGES_MAX = 4096;

/** Everything that a node keeps in SQLite. */
export class Store {
  readonly database: Database;
  readonly maps: SavedMaps;
  /** By `_id` key. */
  readonly documents: VersionedTable<Buffer>;
  /** An index key followed by the document's key, leading to the document's key. */
  readonly entries: VersionedTable<Key>;
  #freezes = 0;

  constructor(readonly directory: string) {
    mkdirSync(directory, { recursive: true });
    this.database = openDatabase(directory);
    this.maps = new SavedMaps(this.database);
    this.documents = new VersionedTable(this.database, 'documents', DOCUMENTS);
    this.entries = new VersionedTable(this.database, 'entries', KEYS);
  }

  get bytes(): number {
    return statSync(join(this.directory, STORE_FILE)).size;
  }

  get disk(): { freeBytes: number; totalBytes: number } {
    const { bavail, blocks, bsize } = statfsSync(this.directory);
    return { freeBytes: bavail * bsize, totalBytes: blocks * bsize };
  }

  /** Makes everything written so far durable, in one transaction. */
  commit(): void {
    this.maps.save();
    this.database.exec(`
      PRAGMA main.incremental_vacuum(${VACUUM_PAGES_MAX});
      PRAGMA past.incremental_vacuum(${VACUUM_PAGES_MAX});
      COMMIT;
      PRAGMA wal_autocheckpoint = 0;
      ${this.#freezes === 0 ? 'PRAGMA main.wal_checkpoint(TRUNCATE);' : ''}
      BEGIN;
    `);
  }

  get isFrozen(): boolean {
    return this.#freezes > 0;
  }

  /** Keeps the database file as it is, so that it can be copied. Commits gather in the WAL until the release. */
  freeze(): () => void {
    this.#freezes++;
    return () => {
      this.#freezes--;
    };
  }

  /** Discards what has not been committed. */
  close(): void {
    this.database.close();
  }
}
