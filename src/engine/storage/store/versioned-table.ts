import type { Key, Span } from '../../base/bson/key.js';
import { SCAN_BYTES_MAX } from '../../base/limits.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { Database, Statement } from './database.js';
import { DELETE_ROWS_MAX, deletableCount } from './deleting.js';
import { PACKED_BYTES_MAX, type Packing } from './packed.js';
import { PastVersions } from './past-versions.js';
import { coveredBefore, inScanOrder, type Row, restAfter, type Scan, type Scanned, type Space } from './scan.js';

export { keyAfter, type Row, type Scan, type Scanned, type Space } from './scan.js';

/** The space of a collection that a transaction has yet to commit. It is always empty. */
export const UNSTORED: Space = 0;

const PAGE_ROWS_MAX = 1024;
/** A statement costs as much to run as a row to insert, so rows go in this many at a time. */
const GROUP_ROWS = 8;
const COLUMNS = 4;

/** The next rows of a span. If all of them are short and current they are still packed, and `rows` is empty. */
export interface Page<V> extends Scanned<Row<V>> {
  readonly packed: V | undefined;
}

/**
 * Keys and values that can be read as of any time in the snapshot window. Present values are in one table and
 * superseded ones in another, so that reading the present never steps over dead versions.
 */
export class VersionedTable<V extends Buffer | string> {
  /** No key of a space is above this, so the usual new `_id`, which is higher than all before it, needs no search. */
  readonly #highest = new Map<Space, Key>();
  /** Only for spaces with long rows: about how many fit a page, since looking at more would be wasted. */
  readonly #rowsPerPage = new Map<Space, number>();
  readonly #writtenAt = new Map<Space, ClusterTime>();
  /** The columns of rows that wait to be inserted together. */
  #queued: unknown[] = [];
  readonly #past: PastVersions<V>;
  readonly #statements;
  /** Told of the rows that leave the table. */
  onDeleted: ((count: number) => void) | undefined;

  constructor(
    database: Database,
    table: 'documents' | 'entries',
    private readonly packing: Packing<V>,
  ) {
    const prepare = <Row>(sql: string): Statement<Row> => database.prepare<unknown[], Row>(sql);
    const bothWays = <Row>(statement: (order: string) => Statement<Row>) =>
      [statement('ASC'), statement('DESC')] as const;
    const atKey = 'WHERE space = ? AND key = ?';
    const inSpan = 'WHERE space = ? AND key >= ? AND key < ?';
    const isShort = `${packing.rowBytes} <= ${PACKED_BYTES_MAX}`;
    const isPackable = `time <= ? AND ${isShort}`;
    this.#past = new PastVersions(database, table);
    this.#statements = {
      keyAt: bothWays((order) =>
        prepare<Key>(`SELECT key FROM ${table} ${inSpan} ORDER BY key ${order} LIMIT 1 OFFSET ?`).pluck(),
      ),
      scanPacked: prepare<[packed: V | null, count: number]>(
        `SELECT ${packing.packed}, count(*) FROM ${table} ${inSpan} AND ${isPackable}`,
      ).raw(),
      scanLastPacked: prepare<[packed: V | null, longCount: number]>(`
        SELECT ${packing.packedIf(isPackable)}, count(*) FILTER (WHERE NOT ${isShort})
        FROM ${table} ${inSpan}`).raw(),
      scanLong: bothWays((order) =>
        prepare<[Key, V]>(
          `SELECT key, value FROM ${table} ${inSpan} AND time <= ? AND NOT ${isShort} ORDER BY key ${order}`,
        ).raw(),
      ),
      scanKeys: prepare<[keys: string, leftOutCount: number]>(`
        SELECT json_group_array(key) FILTER (WHERE octet_length(key) <= ${PACKED_BYTES_MAX}),
          count(*) FILTER (WHERE octet_length(key) > ${PACKED_BYTES_MAX})
        FROM ${table} ${inSpan}`).raw(),
      getPacked: prepare<V | null>(
        `SELECT ${packing.packed} FROM (SELECT atom FROM json_each(?)) CROSS JOIN ${table} ON space = ? AND key = atom WHERE ${isPackable}`,
      ).pluck(),
      get: prepare<V>(`SELECT value FROM ${table} ${atKey} AND time <= ?`).pluck(),
      wasWritten: prepare(`SELECT 1 FROM ${table} ${inSpan} AND time > ?`),
      insert: prepare(`INSERT OR IGNORE INTO ${table} VALUES (?, ?, ?, ?)`),
      insertGroup: prepare(`INSERT OR IGNORE INTO ${table} VALUES ${Array(GROUP_ROWS).fill('(?, ?, ?, ?)').join()}`),
      insertWithSuffix: prepare(`INSERT OR IGNORE INTO ${table} SELECT ?, atom, ?, substr(atom, ?) FROM json_each(?)`),
      highest: prepare<Key | null>(`SELECT max(key) FROM ${table} WHERE space = ?`).pluck(),
      update: prepare(`UPDATE ${table} SET time = ?, value = ? ${atKey}`),
      delete: prepare(`DELETE FROM ${table} ${atKey}`),
      measure: prepare<{ rows: number; bytes: number }>(
        `SELECT count(*) AS rows, total(length(value) - ${packing.addedBytes}) AS bytes FROM ${table} ${inSpan}`,
      ),
      firstLengths: prepare<number>(
        `SELECT octet_length(value) FROM ${table} WHERE space = ? ORDER BY key LIMIT ${DELETE_ROWS_MAX}`,
      ).pluck(),
      purge: prepare(`DELETE FROM ${table} WHERE space = ? ORDER BY key LIMIT ?`),
    };
  }

  get(space: Space, key: Key, at: ClusterTime): V | undefined {
    let stored = key > this.#highestOf(space) ? undefined : this.#sql.get.get(space, key, at);
    if (stored === undefined && this.#past.hasAfter(space, at)) stored = this.#past.get(space, key, at);
    return stored && this.packing.fromStored(stored);
  }

  /** The values of the first so many keys: at least one, and fewer than all if they are large. */
  getMany(space: Space, keys: readonly Key[], at: ClusterTime): (V | undefined)[] {
    const some = keys.slice(0, this.rowsPerPage(space));
    const packed = some.length > 1 ? this.#sql.getPacked.get(JSON.stringify(some), space, at) : undefined;
    const rows = packed ? this.packing.unpack(packed) : [];
    const values: (V | undefined)[] = [];
    let singleBytes = 0;
    let taken = 0;
    for (const key of some) {
      // A packed row is used if it comes in its turn, as they do in practice. Any other key is looked up by itself.
      if (rows[taken]?.key === key) values.push(rows[taken++]?.value);
      else {
        const value = this.get(space, key, at);
        values.push(value);
        singleBytes += value?.length ?? 0;
        if (singleBytes >= SCAN_BYTES_MAX) break;
      }
    }
    this.#notePage(space, values.length, singleBytes);
    return values;
  }

  /** The most rows that one read of the space is likely to give. */
  rowsPerPage(space: Space): number {
    return this.#rowsPerPage.get(space) ?? PAGE_ROWS_MAX;
  }

  scan(space: Space, scan: Scan, at: ClusterTime): Scanned<Row<V>> {
    const { packed, rows, rest } = this.page(space, scan, at);
    return { rows: packed ? inScanOrder(this.packing.unpack(packed), scan.reverse) : rows, rest };
  }

  /** As `scan`, for a reader that can use the rows while they are packed. */
  page(space: Space, scan: Scan, at: ClusterTime): Page<V> {
    const rowsMax = Math.min(scan.rowsMax, this.rowsPerPage(space));
    let rest = this.#restAfterRows(space, scan, rowsMax);
    const { from, to } = coveredBefore(rest, scan);
    // A full page has a known number of rows. Only the last must count those that it leaves out, which is slower.
    const [packed, count] = (
      rest ? this.#sql.scanPacked.get(space, from, to, at) : this.#sql.scanLastPacked.get(at, space, from, to)
    ) as [V | null, number];
    const mayHaveLong = count !== (rest ? rowsMax : 0);
    if (!mayHaveLong && !this.#past.hasAfter(space, at)) {
      this.#notePage(space, 0, 0);
      return { packed: packed ?? undefined, rows: [], rest };
    }

    // The long rows and the past ones are read one by one, and either may end the page early.
    const rows = packed ? this.packing.unpack(packed) : [];
    let singleBytes = 0;
    const readSingly = (versions: Iterable<[Key, V | undefined]>) => {
      const endCount = rows.length + scan.rowsMax;
      let [count, bytes] = [0, 0];
      for (const [key, stored] of versions) {
        if (stored !== undefined) rows.push({ key, value: this.packing.fromStored(stored) });
        bytes += key.length + (stored?.length ?? 0);
        if (rows.length < endCount && ++count < PAGE_ROWS_MAX && bytes < SCAN_BYTES_MAX) continue;
        rest = restAfter(key, scan);
        break;
      }
      singleBytes = Math.max(singleBytes, bytes);
    };
    if (mayHaveLong) readSingly(this.#sql.scanLong[scan.reverse ? 1 : 0].iterate(space, from, to, at));
    readSingly(this.#pastVersions(space, { ...scan, span: coveredBefore(rest, scan) }, at));
    const covered = coveredBefore(rest, scan);
    const kept = rows.filter(({ key }) => key >= covered.from && key < covered.to);
    this.#notePage(space, kept.length, singleBytes);
    return { packed: undefined, rows: inScanOrder(kept, scan.reverse), rest };
  }

  /**
   * The next keys of a span, without touching a value: all that had one at the time, and some others.
   * Undefined if any is too long to be read in this way.
   */
  scanKeys(space: Space, span: Span, keysMax: number, at: ClusterTime): Scanned<Key> | undefined {
    const scan = { span, reverse: false, rowsMax: keysMax };
    let rest = this.#restAfterRows(space, scan, keysMax);
    const covered = coveredBefore(rest, scan);
    const [packed, longCount] = this.#sql.scanKeys.get(space, covered.from, covered.to) as [string, number];
    if (longCount > 0) return undefined;
    const keys = new Set<Key>(JSON.parse(packed));
    let pastCount = 0;
    for (const key of this.#past.keys(space, { ...scan, span: covered }, at)) {
      if (key.length > PACKED_BYTES_MAX) return undefined;
      keys.add(key);
      if (++pastCount < keysMax) continue;
      rest = restAfter(key, scan);
      break;
    }
    const { to } = coveredBefore(rest, scan);
    return { rows: [...keys].filter((key) => key < to).sort(), rest };
  }

  wasWrittenAfter(space: Space, span: Span, time: ClusterTime): boolean {
    const isNewer = this.#sql.wasWritten.get(space, span.from, span.to, time) !== undefined;
    return isNewer || this.#past.wasSupersededAfter(space, span, time);
  }

  /** When the space was last written, or 0 if that was before the store was opened. */
  lastWriteTo(space: Space): ClusterTime {
    return this.#writtenAt.get(space) ?? 0;
  }

  /** Does nothing if the key is there. */
  insert(space: Space, key: Key, value: V, time: ClusterTime): void {
    if (key > this.#highestOf(space)) this.#highest.set(space, key);
    this.#noteWrite(space, time);
    if (this.#queued.push(space, key, time, this.packing.toStored(value)) === COLUMNS * GROUP_ROWS) this.flush();
  }

  /** Inserts many index entries in one statement. The value of each is the last so many characters of its key. */
  insertEntries(this: VersionedTable<Key>, space: Space, keys: readonly Key[], idLength: number, time: ClusterTime) {
    this.#sql.insertWithSuffix.run(space, time, -idLength, JSON.stringify(keys));
    this.#highest.delete(space);
    this.#noteWrite(space, time);
  }

  flush(): void {
    const queued = this.#queued;
    if (queued.length === 0) return;
    this.#queued = [];
    const { insert, insertGroup } = this.#statements;
    if (queued.length === COLUMNS * GROUP_ROWS) insertGroup.run(...queued);
    else for (let at = 0; at < queued.length; at += COLUMNS) insert.run(...queued.slice(at, at + COLUMNS));
  }

  update(space: Space, key: Key, value: V, time: ClusterTime): void {
    this.#supersede(space, key, time);
    this.#sql.update.run(time, this.packing.toStored(value), space, key);
  }

  delete(space: Space, key: Key, time: ClusterTime): void {
    this.#supersede(space, key, time);
    this.erase(space, key);
  }

  /** Deletes a value that has moved to another node, and that no snapshot here will ask for. */
  erase(space: Space, key: Key): void {
    this.#sql.delete.run(space, key);
    this.onDeleted?.(1);
  }

  measure(space: Space, { from, to }: Span): { rows: number; bytes: number } {
    return this.#sql.measure.get(space, from, to) as { rows: number; bytes: number };
  }

  keyAt(space: Space, { from, to }: Span, offset: number): Key | undefined {
    return this.#sql.keyAt[0].get(space, from, to, offset);
  }

  /** Deletes some of the versions that no snapshot from `floor` on can see. Returns whether it found any. */
  forgetSome(floor: ClusterTime): boolean {
    return this.#past.forgetSome(floor);
  }

  /** Deletes some rows of a space that is no longer used. Returns whether it found any. */
  purgeSome(space: Space): boolean {
    this.#past.forgetSpace(space);
    this.#highest.delete(space);
    this.#rowsPerPage.delete(space);
    this.#writtenAt.delete(space);
    const { changes } = this.#sql.purge.run(space, deletableCount(this.#sql.firstLengths.all(space)));
    this.onDeleted?.(changes);
    return changes > 0;
  }

  get #sql() {
    this.flush();
    return this.#statements;
  }

  /** What is left of a scan after so many rows of the present table, if it has that many. */
  #restAfterRows(space: Space, scan: Scan, count: number): Span | undefined {
    const last = this.#sql.keyAt[scan.reverse ? 1 : 0].get(space, scan.span.from, scan.span.to, count - 1);
    return last === undefined ? undefined : restAfter(last, scan);
  }

  *#pastVersions(space: Space, scan: Scan, at: ClusterTime): Generator<[Key, V | undefined]> {
    for (const key of this.#past.keys(space, scan, at)) yield [key, this.#past.get(space, key, at)];
  }

  /** A page that was ended by its bytes shortens the next ones, and each that was not lengthens them again. */
  #notePage(space: Space, rowCount: number, singleBytes: number): void {
    const rows = 2 * (singleBytes >= SCAN_BYTES_MAX ? Math.max(rowCount, 1) : this.rowsPerPage(space));
    if (rows < PAGE_ROWS_MAX) this.#rowsPerPage.set(space, rows);
    else this.#rowsPerPage.delete(space);
  }

  #highestOf(space: Space): Key {
    let highest = this.#highest.get(space);
    if (highest === undefined) {
      highest = this.#sql.highest.get(space) ?? '';
      this.#highest.set(space, highest);
    }
    return highest;
  }

  #supersede(space: Space, key: Key, time: ClusterTime): void {
    this.flush();
    this.#past.add(space, key, time);
    this.#noteWrite(space, time);
  }

  #noteWrite(space: Space, time: ClusterTime): void {
    if (time > this.lastWriteTo(space)) this.#writtenAt.set(space, time);
  }
}
