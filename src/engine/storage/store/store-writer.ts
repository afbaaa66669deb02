import type { ClusterTime } from '../../base/time/cluster-time.js';
import { Compactor } from './sqlite/compactor.js';
import { type Database, statementCache } from './sqlite/database.js';
import type { Sql } from './sqlite/deferred-sql.js';
import type { PageSums } from './sqlite/page-sums.js';
import type { Space } from './tables/scan.js';
import { type RowWrites, TableWriter } from './tables/table-writer.js';

/** Pages that one checkpoint gives back to the file system. */
const VACUUM_PAGES_MAX = 4096;
/** One checkpoint runs this many statements for each kind of garbage. That deletes more rows than it can have written. */
const GARBAGE_STEPS_MAX = 128;
/** The same for dropped spaces and compaction, which are in no hurry. */
const PURGE_STEPS_MAX = 32;

/** The rows that no snapshot will read again. */
export interface DeadRows {
  /** Versions that were superseded by this time. */
  readonly snapshotFloor: ClusterTime;
  /** Every row of these. */
  readonly spaces: readonly Space[];
}

/** Everything that changes the store's tables, on one connection: the storage thread's, or else the store's own. */
export class StoreWriter {
  readonly documents: TableWriter;
  readonly entries: TableWriter;
  readonly #compactor: Compactor;
  readonly #sql;

  constructor(
    private readonly database: Database,
    private readonly sums: PageSums,
  ) {
    this.documents = new TableWriter(database, 'documents');
    this.entries = new TableWriter(database, 'entries');
    this.#compactor = new Compactor(database);
    this.#sql = statementCache(database);
  }

  write(writes: RowWrites): void {
    this[writes.table].write(writes);
  }

  run([text, ...parameters]: Sql): void {
    this.#sql(text).run(...parameters);
  }

  /**
   * Deletes a bounded part of them. Returns whether there may be more.
   *
   * @param deletedCount How many documents have been deleted one by one since the last call.
   */
  deleteSome({ snapshotFloor, spaces }: DeadRows, deletedCount: number): boolean {
    const { documents, entries } = this;
    const left = [...spaces];
    const purgeSome = () => {
      for (; left.length > 0; left.pop()) {
        const count = documents.purgeSome(left.at(-1) as Space);
        this.#compactor.noteDeleted(count);
        if (count > 0 || entries.purgeSome(left.at(-1) as Space) > 0) return true;
      }
      return false;
    };
    this.#compactor.noteDeleted(deletedCount);
    return [
      repeat(GARBAGE_STEPS_MAX, () => documents.forgetSome(snapshotFloor) > 0),
      repeat(GARBAGE_STEPS_MAX, () => entries.forgetSome(snapshotFloor) > 0),
      repeat(PURGE_STEPS_MAX, () => purgeSome() || this.#compactor.compactSome()),
    ].includes(true);
  }

  /** Makes the open transaction durable in the WAL. */
  commit(): void {
    this.database.exec(`
      PRAGMA main.incremental_vacuum(${VACUUM_PAGES_MAX});
      PRAGMA past.incremental_vacuum(${VACUUM_PAGES_MAX});
      COMMIT;
    `);
  }

  /**
   * Moves the WAL's pages into the file. Returns whether it moved all, which it cannot while any connection still reads
   * from before the last commit.
   *
   * @param isFrozen Leaves the store's own file as it is.
   */
  fold(isFrozen: boolean): boolean {
    // A WAL shrinks at its next commit, and this one may have none. It is emptied once no connection reads from it.
    this.database.pragma('past.wal_checkpoint(TRUNCATE)');
    if (isFrozen) return false;
    const pages = this.sums.forgetChanging();
    const [result] = this.database.pragma('main.wal_checkpoint(PASSIVE)') as [{ log: number; checkpointed: number }];
    this.sums.learn(pages);
    return result.log >= 0 && result.checkpointed === result.log;
  }
}

/** Repeats the step while it finds something to do. Returns whether it was stopped by the limit. */
function repeat(countMax: number, step: () => boolean): boolean {
  for (let count = 0; count < countMax; count++) if (!step()) return false;
  return true;
}
