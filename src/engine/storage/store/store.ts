import { mkdirSync, statfsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Key } from '../../base/bson/key.js';
import { runToEnd, type Sliced } from '../../base/structures/sliced.js';
import { Compactor } from './compactor.js';
import { checkStoreFormat, type Database, openDatabase, STORE_FILE, WAL_FILE } from './database.js';
import { Holdings } from './holdings.js';
import { DOCUMENTS, ENTRIES } from './packed.js';
import { PageSums } from './page-sums.js';
import { LOCAL_PREFIX, SavedMaps } from './saved-map.js';
import { VersionedTable } from './versioned-table.js';

/** Pages that one checkpoint gives back to the file system. */
const VACUUM_PAGES_MAX = 4096;
/** A node that ran a moment ago is as well checked as one that still does, so it need not read all of a large file. */
const JUST_CRASHED_MS = 60_000;
const CHECKED_AFTER_CRASH_BYTES = 128 * 1024 * 1024;

/** Only a crash leaves a WAL, which a running node writes at least every ten seconds. */
function hasJustCrashed(directory: string): boolean {
  const wal = statSync(join(directory, WAL_FILE), { throwIfNoEntry: false });
  return wal !== undefined && Math.abs(Date.now() - wal.mtimeMs) < JUST_CRASHED_MS;
}

/** The rows that are the same on every node at one position of the journal. */
export interface SharedState {
  readonly maps: readonly unknown[][];
  readonly ticks: readonly unknown[][];
}

/** Everything that a node keeps in SQLite. */
export class Store {
  readonly database: Database;
  readonly sums: PageSums;
  readonly maps: SavedMaps;
  /** By `_id` key. */
  readonly documents: VersionedTable<Buffer>;
  /** An index key followed by the document's key, leading to the document's key. */
  readonly entries: VersionedTable<Key>;
  readonly holdings: Holdings;
  readonly compactor: Compactor;
  #freezes = 0;

  constructor(readonly directory: string) {
    mkdirSync(directory, { recursive: true });
    checkStoreFormat(directory);
    this.sums = new PageSums(directory);
    let database: Database | undefined;
    try {
      // So that SQLite never sees a page that was damaged while the node was off.
      this.sums.check(0, hasJustCrashed(directory) ? CHECKED_AFTER_CRASH_BYTES : undefined);
      runToEnd(this.sums.forgetChanging());
      database = openDatabase(directory);
      this.database = database;
      runToEnd(this.sums.learn());
      this.maps = new SavedMaps(this.database);
      this.holdings = new Holdings(this.maps);
      this.documents = new VersionedTable(this.database, 'documents', DOCUMENTS);
      this.entries = new VersionedTable(this.database, 'entries', ENTRIES);
      this.compactor = new Compactor(this.database);
      this.documents.onDeleted = (count) => this.compactor.noteDeleted(count);
    } catch (error) {
      database?.close();
      this.sums.close();
      throw error;
    }
  }

  get bytes(): number {
    return statSync(join(this.directory, STORE_FILE)).size;
  }

  get disk(): { freeBytes: number; totalBytes: number } {
    const { bavail, blocks, bsize } = statfsSync(this.directory);
    return { freeBytes: bavail * bsize, totalBytes: blocks * bsize };
  }

  /** Ends a change, so that a failure to write it cannot surface in some later read. */
  flush(): void {
    this.documents.flush();
    this.entries.flush();
  }

  /** Makes everything written so far durable, in one transaction. */
  commit(): void {
    runToEnd(this.commitInSlices());
  }

  /** Nothing may write to the store until it has ended. */
  *commitInSlices(): Sliced {
    this.flush();
    this.maps.save();
    yield;
    this.database.exec(`
      PRAGMA main.incremental_vacuum(${VACUUM_PAGES_MAX});
      PRAGMA past.incremental_vacuum(${VACUUM_PAGES_MAX});
      COMMIT;
    `);
    if (!this.isFrozen) {
      const pages = yield* this.sums.forgetChanging();
      yield;
      this.database.exec('PRAGMA main.wal_checkpoint(TRUNCATE)');
      yield* this.sums.learn(pages);
    }
    this.database.exec('BEGIN');
  }

  /** As of the last commit, which must have been just now. */
  sharedState(): SharedState {
    const rows = (sql: string) => this.database.prepare<[], unknown[]>(sql).raw().all();
    return {
      maps: rows(`SELECT * FROM state WHERE kind NOT LIKE '${LOCAL_PREFIX}%'`),
      ticks: rows('SELECT * FROM ticks'),
    };
  }

  /** Also empties it of documents, which are of the old position. No shared map may be open. */
  replaceSharedState({ maps, ticks }: SharedState): void {
    const { database, holdings } = this;
    database.exec(`
      DELETE FROM state WHERE kind NOT LIKE '${LOCAL_PREFIX}%';
      DELETE FROM ticks;
      DELETE FROM documents;
      DELETE FROM entries;
    `);
    for (const space of holdings.spaces()) holdings.forget(space);
    const putEntry = database.prepare('INSERT INTO state VALUES (?, ?, ?)');
    const putTick = database.prepare('INSERT INTO ticks VALUES (?, ?)');
    for (const row of maps) putEntry.run(row);
    for (const row of ticks) putTick.run(row);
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

  /** Discards what has not been committed, and folds the rest of the WAL into the file. */
  close(): void {
    if (!this.database.open) return;
    try {
      this.sums.forgetChangingOrAll();
    } finally {
      this.database.close();
      this.sums.close();
    }
  }
}
