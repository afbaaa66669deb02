import type { Key, Span } from '../../../base/bson/key.js';
import { countWhile } from '../../../base/structures/sorted.js';
import type { ClusterTime } from '../../../base/time/cluster-time.js';
import { crossChecked } from '../sqlite/cross-check.js';
import type { Database, Statement, TableName } from '../sqlite/database.js';
import { restAfter, type Scan, type Space } from './scan.js';

const ROWS_PER_MARK = 64;
/** Reading this many rows in the order of their arrival costs about as much as seeking one key. */
const ROWS_PER_SEEK = 16;

/** Every version up to this row was superseded by this time. */
interface Mark {
  readonly row: number;
  readonly time: ClusterTime;
}

const NO_ROWS: Mark = { row: 0, time: 0 };

/**
 * The superseded versions of one table, which serve snapshots for as long as the snapshot window lasts. A version is
 * seen from its `time` up to but not including its `until`. No read steps over the versions that it cannot see, of
 * which a much-updated key has a great many.
 */
export class PastVersions<V> {
  /** The last time that a value of each space was superseded. */
  readonly #supersededAt = new Map<Space, ClusterTime>();
  readonly #marks = [NO_ROWS];
  #lastRow = 0;
  #lastTime: ClusterTime = 0;
  readonly #sql;

  constructor(database: Database, table: TableName) {
    const past = `past.old_${table}`;
    const rows = crossChecked({ table: past, indexed: ['space', 'key', 'until', 'time'], guarded: 'value' });
    const prepare = <Row>(sql: string): Statement<Row> => database.prepare<unknown[], Row>(sql);
    const inSpan = 'space = ? AND key >= ? AND key < ?';
    const bothWays = (sql: (order: string) => string) =>
      [prepare<Key>(sql('ASC')).pluck(), prepare<Key>(sql('DESC')).pluck()] as const;
    this.#sql = {
      firstAfter: prepare<V | null>(
        `SELECT iif(time <= ?, value, NULL) FROM ${rows} WHERE space = ? AND key = ? AND until > ? ORDER BY until LIMIT 1`,
      ).pluck(),
      hasAfter: prepare(`SELECT 1 FROM ${past} WHERE space = ? AND key = ? AND until > ?`),
      firstKey: bothWays((order) => `SELECT key FROM ${past} WHERE ${inSpan} ORDER BY key ${order} LIMIT 1`),
      recentKeys: bothWays(
        (order) => `
          SELECT DISTINCT key FROM ${past} NOT INDEXED WHERE rowid > ? AND ${inSpan} AND until > ?
          ORDER BY key ${order}`,
      ),
    };
  }

  /** Whether a snapshot of this time needs more than the present table. */
  hasAfter(space: Space, time: ClusterTime): boolean {
    return (this.#supersededAt.get(space) ?? 0) > time;
  }

  /** Returns the number of the row that will keep a version, which is superseded at that time. */
  nextRow(space: Space, until: ClusterTime): number {
    this.#supersededAt.set(space, Math.max(until, this.#supersededAt.get(space) ?? 0));
    // A range that has just been copied here catches up on writes that are older than the last.
    this.#lastTime = Math.max(this.#lastTime, until);
    if (++this.#lastRow % ROWS_PER_MARK === 0) this.#marks.push({ row: this.#lastRow, time: this.#lastTime });
    return this.#lastRow;
  }

  /** What the key held at that time, as it was stored, if that has been superseded since. */
  get(space: Space, key: Key, at: ClusterTime): V | undefined {
    return this.#sql.firstAfter.get(at, space, key, at) ?? undefined;
  }

  wasSupersededAfter(space: Space, span: Span, time: ClusterTime): boolean {
    for (const key of this.keys(space, { span, reverse: false }, time)) {
      if (this.#sql.hasAfter.get(space, key, time)) return true;
    }
    return false;
  }

  /**
   * In the order of the scan, every key that has been superseded after that time, and perhaps others. There are two
   * ways to find them: seeking from each key to the next, or picking them out of the rows that were added since. It
   * seeks until that has cost as much as the other way would.
   */
  *keys(space: Space, { span, reverse }: Pick<Scan, 'span' | 'reverse'>, after: ClusterTime): Generator<Key> {
    if (!this.hasAfter(space, after)) return;
    const direction = reverse ? 1 : 0;
    const olderRows = this.#marks[countWhile(this.#marks, ({ time }) => time <= after) - 1]?.row ?? 0;
    let rest = span;
    for (let cost = 2 * ROWS_PER_MARK; cost < this.#lastRow - olderRows; cost += ROWS_PER_SEEK) {
      const key = this.#sql.firstKey[direction].get(space, rest.from, rest.to);
      if (key === undefined) return;
      yield key;
      rest = restAfter(key, { span, reverse });
    }
    yield* this.#sql.recentKeys[direction].iterate(olderRows, space, rest.from, rest.to, after);
  }

  /** No snapshot before the floor will be read again. */
  forgetBefore(floor: ClusterTime): void {
    this.#marks.splice(0, countWhile(this.#marks, ({ time }) => time <= floor) - 1);
  }

  /** For a space that is no longer used. Its versions go as they expire. */
  forgetSpace(space: Space): void {
    this.#supersededAt.delete(space);
  }
}
