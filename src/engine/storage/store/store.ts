import { mkdirSync, statfsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Key } from '../../base/bson/key.js';
import { scaledToMemory } from '../../base/memory.js';
import { runToEnd, type Sliced } from '../../base/structures/sliced.js';
import { Holdings } from './holdings.js';
import { LOCAL_PREFIX, SavedMaps } from './saved-map.js';
import {
  checkStoreFormat,
  type Database,
  openDatabase,
  removePast,
  STORE_FILE,
  type Statement,
} from './sqlite/database.js';
import { DeferredSql, type Sql } from './sqlite/deferred-sql.js';
import { PageSums } from './sqlite/page-sums.js';
import { bytesToCheckAtStart } from './sqlite/start-check.js';
import { StoreWriter } from './store-writer.js';
import { DOCUMENTS, ENTRIES } from './tables/packed.js';
import type { RowWrites } from './tables/table-writer.js';
import { DocumentList, KeyList } from './tables/value-lists.js';
import { VersionedTable } from './tables/versioned-table.js';

const CACHE_BYTES = 128 * 1024 * 1024;
/** A transaction fixes what it sees of a file only when it first reads from it. */
const BEGIN_READING = 'BEGIN; SELECT 1 FROM main.ticks LIMIT 1; SELECT 1 FROM past.old_entries LIMIT 1';

/** The rows that are the same on every node at one position of the journal. */
export interface SharedState {
  readonly maps: readonly unknown[][];
  readonly ticks: readonly unknown[][];
}

/**
 * Everything that a node keeps in SQLite. Changes gather in memory, and a checkpoint gives them to the storage thread,
 * which has a connection of its own. Where there is no such thread, or a change does not fit in memory, they are written
 * in place: on this connection, which is possible only while the thread is idle.
 */
export class Store {
  readonly database: Database;
  readonly sums: PageSums;
  readonly deferred = new DeferredSql();
  readonly maps: SavedMaps;
  /** By `_id` key. */
  readonly documents: VersionedTable<Buffer>;
  /** An index key followed by the document's key, leading to the document's key. */
  readonly entries: VersionedTable<Key>;
  readonly holdings: Holdings;
  /** Writes in place. */
  readonly writer: StoreWriter;
  /** Whether the file is being changed by the storage thread, so that its pages and their sums may disagree. */
  isFolding = false;
  readonly #changeCount: Statement<number>;
  #committedChangeCount = 0;
  #freezes = 0;

  constructor(readonly directory: string) {
    mkdirSync(directory, { recursive: true });
    checkStoreFormat(directory);
    this.sums = new PageSums(directory);
    let database: Database | undefined;
    try {
      // So that SQLite never sees a page that was damaged while the node was off.
      this.sums.check(0, bytesToCheckAtStart(directory));
      this.sums.forgetChanging();
      database = openDatabase(directory, scaledToMemory(CACHE_BYTES));
      this.database = database;
      this.sums.learn();
      this.maps = new SavedMaps(database, this.deferred);
      this.holdings = new Holdings(this.maps);
      this.documents = new VersionedTable(database, 'documents', DOCUMENTS, (bytes) => new DocumentList(bytes));
      this.entries = new VersionedTable(database, 'entries', ENTRIES, () => new KeyList());
      this.writer = new StoreWriter(database, this.sums);
      this.#changeCount = database.prepare<unknown[], number>('SELECT total_changes()').pluck();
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

  /** What the rows that no checkpoint has taken yet hold in memory. */
  get unsavedBytes(): number {
    return this.documents.unsaved.bytes + this.entries.unsaved.bytes;
  }

  /** Whether this connection has changes of its own, which it must commit before the storage thread can write. */
  get isWrittenInPlace(): boolean {
    return this.#changeCount.get() !== this.#committedChangeCount;
  }

  /** Throws if a page that holds any of these bytes has changed. Returns false if it cannot tell at present. */
  checkPages(start: number, length: number): boolean {
    if (!this.isFolding) this.sums.check(start, length);
    return !this.isFolding;
  }

  /** Returns the unsaved rows. They are still read from memory until `endSaving`. */
  beginSaving(): RowWrites[] {
    return [...this.documents.unsaved.beginSaving(), ...this.entries.unsaved.beginSaving()];
  }

  /** For when this connection can see the rows that `beginSaving` gave. */
  endSaving(): void {
    this.documents.unsaved.endSaving();
    this.entries.unsaved.endSaving();
  }

  /** Every other change since the last call. */
  takeStatements(): Sql[] {
    this.maps.save();
    return this.deferred.take();
  }

  /** Lets this connection see what the storage thread has committed. It must be idle, and stay so meanwhile. */
  refresh(): void {
    this.database.exec(`END; ${BEGIN_READING}`);
  }

  /** Moves the unsaved rows out of memory, into this connection's transaction. */
  *writeInPlace(): Sliced {
    for (const writes of this.beginSaving()) {
      this.writer.write(writes);
      yield;
    }
    this.endSaving();
  }

  /** Makes everything written so far durable, in one transaction. Nothing may write to the store meanwhile. */
  *commitInPlace(): Sliced {
    yield* this.writeInPlace();
    for (const statement of this.takeStatements()) {
      this.writer.run(statement);
      yield;
    }
    this.writer.commit();
    this.#committedChangeCount = this.#changeCount.get() as number;
    this.database.exec(BEGIN_READING);
  }

  /** A whole checkpoint of a store that has no storage thread. */
  commit(): void {
    runToEnd(this.commitInPlace());
    this.database.exec('END');
    this.writer.fold(this.isFrozen);
    this.database.exec(BEGIN_READING);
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

  /** Discards what has not been committed, and folds the WAL into the file. The storage thread must have closed. */
  close(): void {
    if (!this.database.open) return;
    try {
      this.sums.around(() => this.database.close());
    } finally {
      this.sums.close();
      try {
        removePast(this.directory);
      } catch {
        // A disk that has failed must not keep the node from halting, and the next start removes them too.
      }
    }
  }
}
