import type { Key } from '../../../base/bson/key.js';
import type { ClusterTime } from '../../../base/time/cluster-time.js';
import type { Database, TableName } from '../sqlite/database.js';
import type { Space } from './scan.js';
import { seal } from './seal.js';
import { documentsIn } from './value-lists.js';

/** A statement costs as much to run as a row to insert, so rows go in this many at a time. */
const GROUP_ROWS = 8;
/** SQLite follows every page of a value to free it, so one statement deletes no more than this. */
const DELETE_ROWS_MAX = 1000;
const DELETE_BYTES_MAX = 4 * 1024 * 1024;

/** Consecutive writes to one space, with a list for each of their parts. */
export interface RowWrites {
  readonly table: TableName;
  readonly space: Space;
  readonly keys: readonly Key[];
  readonly times: readonly ClusterTime[];
  /** The row that keeps the version which a write supersedes, or 0 if it supersedes none. */
  readonly pastRows: readonly number[];
  /** What a `ValueList` sends. */
  readonly values: Buffer | readonly (Key | undefined)[];
}

type Values = readonly (Buffer | Key | undefined)[];

/** Changes one table in SQLite, and its superseded versions. */
export class TableWriter {
  readonly #sql;

  constructor(database: Database, table: TableName) {
    const prepare = <Row>(sql: string) => database.prepare<unknown[], Row>(sql);
    const past = `past.old_${table}`;
    const atKey = 'WHERE space = ? AND key = ?';
    const isExpired = `rowid < (SELECT min(rowid) FROM ${past}) + ${DELETE_ROWS_MAX} AND until <= ?`;
    this.#sql = {
      insert: prepare(`INSERT OR IGNORE INTO ${table} VALUES (?, ?, ?, ?)`),
      insertGroup: prepare(`INSERT OR IGNORE INTO ${table} VALUES ${Array(GROUP_ROWS).fill('(?, ?, ?, ?)').join()}`),
      insertWithSuffix: prepare(`INSERT OR IGNORE INTO ${table} SELECT ?, atom, ?, substr(atom, ?) FROM json_each(?)`),
      supersede: prepare(`
        INSERT INTO ${past} (rowid, space, key, time, until, value)
        SELECT ?, space, key, time, ?, value FROM ${table} ${atKey} AND time < ?`),
      update: prepare(`UPDATE ${table} SET time = ?, value = ? ${atKey}`),
      delete: prepare(`DELETE FROM ${table} ${atKey}`),
      firstLengths: prepare<number>(
        `SELECT octet_length(value) FROM ${table} WHERE space = ? ORDER BY key LIMIT ${DELETE_ROWS_MAX}`,
      ).pluck(),
      purge: prepare(`DELETE FROM ${table} WHERE space = ? ORDER BY key LIMIT ?`),
      expiredLengths: prepare<number>(`SELECT octet_length(value) FROM ${past} WHERE ${isExpired}`).pluck(),
      forget: prepare(`DELETE FROM ${past} WHERE ${isExpired} LIMIT ?`),
    };
  }

  write(writes: RowWrites): void {
    const { space, keys, times, pastRows } = writes;
    const values: Values = Buffer.isBuffer(writes.values)
      ? documentsIn(writes.values).map((document) => document && seal(document))
      : writes.values;
    const isInsert = (at: number) => pastRows[at] === 0 && values[at] !== undefined;
    for (let at = 0; at < keys.length; ) {
      let end = at;
      while (isInsert(end)) end++;
      if (end > at) this.#insert(writes, values, at, end);
      if (end === keys.length) return;
      const [key, time, value] = [keys[end], times[end], values[end]];
      if (pastRows[end]) this.#sql.supersede.run(pastRows[end], time, space, key, time);
      if (value === undefined) this.#sql.delete.run(space, key);
      else this.#sql.update.run(time, value, space, key);
      at = end + 1;
    }
  }

  /** Deletes some of the versions that no snapshot from `floor` on can see. Returns how many. */
  forgetSome(floor: ClusterTime): number {
    const count = deletableCount(this.#sql.expiredLengths.all(floor));
    return count && this.#sql.forget.run(floor, count).changes;
  }

  /** Deletes some rows of a space that is no longer used. Returns how many. */
  purgeSome(space: Space): number {
    const count = deletableCount(this.#sql.firstLengths.all(space));
    return count && this.#sql.purge.run(space, count).changes;
  }

  #insert({ space, keys, times }: RowWrites, values: Values, first: number, end: number): void {
    const { insert, insertGroup, insertWithSuffix } = this.#sql;
    // An index entry ends in its own value. So those of one commit go in as one list of keys, which is twice as fast.
    const isAlike = (at: number, other: number) => {
      const value = values[other];
      if (typeof value !== 'string' || times[other] !== times[at]) return false;
      return value.length === values[at]?.length && (keys[other] as Key).endsWith(value);
    };
    for (let at = first; at < end; ) {
      let next = at;
      while (next < end && isAlike(at, next)) next++;
      if (next - at >= GROUP_ROWS) {
        insertWithSuffix.run(space, times[at], -(values[at] as Key).length, JSON.stringify(keys.slice(at, next)));
      } else {
        next = at + (end - at >= GROUP_ROWS ? GROUP_ROWS : 1);
        const columns: unknown[] = [];
        for (let row = at; row < next; row++) columns.push(space, keys[row], times[row], values[row]);
        (next - at === GROUP_ROWS ? insertGroup : insert).run(...columns);
      }
      at = next;
    }
  }
}

/** How many rows one statement may delete, given the lengths of the next ones. It is at least one, if there is one. */
function deletableCount(lengths: readonly number[]): number {
  let count = 0;
  for (let bytes = 0; count < lengths.length && bytes < DELETE_BYTES_MAX; count++) bytes += lengths[count] as number;
  return count;
}
