import type { Database } from './database.js';

const WINDOW_ROWS = 512;
/** A window with fewer of its rows left than this is rewritten. */
const DENSE_SHARE = 0.8;
/** A sweep reads every page, so it waits until this share of the rows has gone. */
const DELETED_SHARE_MIN = 0.1;
const DELETED_ROWS_MIN = 1000;
/** A longer document has pages of its own, which its deletion frees. */
const SHARING_BYTES_MAX = 8000;

/**
 * Documents lie in the order of their insertion, and SQLite frees a page only when two thirds of it are empty. So
 * deleting here and there, as a move does to random `_id`s, frees nothing until the survivors are written afresh.
 */
export class Compactor {
  #deletedCount = 0;
  #sweep: { from: number; readonly through: number } | undefined;
  readonly #sql;

  constructor(database: Database) {
    const last = 'SELECT max(rowid) FROM documents';
    this.#sql = {
      firstFrom: database.prepare<[number], number | null>('SELECT min(rowid) FROM documents WHERE rowid >= ?').pluck(),
      last: database.prepare<[], number | null>(last).pluck(),
      window: database
        .prepare<[number, number], [rowid: number, bytes: number]>(
          'SELECT rowid, length(value) FROM documents WHERE rowid BETWEEN ? AND ?',
        )
        .raw(),
      moveToEnd: database.prepare(`UPDATE documents SET rowid = (${last}) + 1 WHERE rowid = ?`),
    };
  }

  noteDeleted(count: number): void {
    this.#deletedCount += count;
  }

  /** Returns whether it found anything to do. */
  compactSome(): boolean {
    this.#sweep ??= this.#begin();
    const sweep = this.#sweep;
    const first = sweep && this.#sql.firstFrom.get(sweep.from);
    if (!first || first > sweep.through) {
      this.#sweep = undefined;
      return false;
    }
    const last = Math.min(first + WINDOW_ROWS - 1, sweep.through);
    const rows = this.#sql.window.all(first, last);
    if (rows.length < DENSE_SHARE * (last - first + 1)) {
      for (const [rowid, bytes] of rows) if (bytes <= SHARING_BYTES_MAX) this.#sql.moveToEnd.run(rowid);
    }
    sweep.from = last + 1;
    return true;
  }

  #begin() {
    if (this.#deletedCount < DELETED_ROWS_MIN) return undefined;
    const [from, through] = [this.#sql.firstFrom.get(0) ?? 0, this.#sql.last.get() ?? 0];
    if (this.#deletedCount < DELETED_SHARE_MIN * (through - from)) return undefined;
    this.#deletedCount = 0;
    return { from, through };
  }
}
