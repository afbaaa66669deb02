import type { Key, Span } from '../../../base/bson/key.js';
import { SCAN_BYTES_MAX } from '../../../base/limits.js';
import type { ClusterTime } from '../../../base/time/cluster-time.js';
import { crossChecked } from '../sqlite/cross-check.js';
import type { Database, Statement, TableName } from '../sqlite/database.js';
import { PACKED_BYTES_MAX, type Packing } from './packed.js';
import type { PastVersions } from './past-versions.js';
import { coveredBefore, inScanOrder, type Row, restAfter, type Scan, type Scanned, type Space } from './scan.js';

export const PAGE_ROWS_MAX = 1024;

const ROWS: Record<TableName, string> = {
  documents: crossChecked({ table: 'documents', indexed: ['space', 'key'], guarded: 'time', others: ['value'] }),
  // Its rows lie in the index itself.
  entries: 'entries',
};

/** The next rows of a span. If all of them are short and current they are still packed, and `rows` is empty. */
export interface Page<V> extends Scanned<Row<V>> {
  readonly packed: V | undefined;
}

/**
 * Reads the rows that SQLite has, as of any time in the snapshot window. Present values are in one table and
 * superseded ones in another, so that reading the present never steps over dead versions.
 */
export class StoredTable<V extends Buffer | string> {
  /** Only for spaces with long rows: about how many fit a page, since looking at more would be wasted. */
  readonly #rowsPerPage = new Map<Space, number>();
  readonly #sql;

  constructor(
    database: Database,
    table: TableName,
    private readonly packing: Packing<V>,
    private readonly past: PastVersions<V>,
  ) {
    const prepare = <Row>(sql: string): Statement<Row> => database.prepare<unknown[], Row>(sql);
    const bothWays = <Row>(statement: (order: string) => Statement<Row>) =>
      [statement('ASC'), statement('DESC')] as const;
    const rows = ROWS[table];
    const atKey = 'WHERE space = ? AND key = ?';
    const inSpan = 'WHERE space = ? AND key >= ? AND key < ?';
    const isShort = `${packing.rowBytes} <= ${PACKED_BYTES_MAX}`;
    const isPackable = `time <= ? AND ${isShort}`;
    this.#sql = {
      keyAt: bothWays((order) =>
        prepare<Key>(`SELECT key FROM ${table} ${inSpan} ORDER BY key ${order} LIMIT 1 OFFSET ?`).pluck(),
      ),
      scanPacked: prepare<[packed: V | null, count: number]>(
        `SELECT ${packing.packed}, count(*) FROM ${rows} ${inSpan} AND ${isPackable}`,
      ).raw(),
      scanLastPacked: prepare<[packed: V | null, longCount: number]>(`
        SELECT ${packing.packedIf(isPackable)}, count(*) FILTER (WHERE NOT ${isShort})
        FROM ${rows} ${inSpan}`).raw(),
      scanLong: bothWays((order) =>
        prepare<[Key, V]>(
          `SELECT key, value FROM ${rows} ${inSpan} AND time <= ? AND NOT ${isShort} ORDER BY key ${order}`,
        ).raw(),
      ),
      scanKeys: prepare<[keys: string, leftOutCount: number]>(`
        SELECT json_group_array(key) FILTER (WHERE octet_length(key) <= ${PACKED_BYTES_MAX}),
          count(*) FILTER (WHERE octet_length(key) > ${PACKED_BYTES_MAX})
        FROM ${table} ${inSpan}`).raw(),
      getPacked: prepare<[packed: V | null, places: string]>(`
        SELECT ${packing.packed}, json_group_array(place)
        FROM (SELECT key AS place, atom FROM json_each(?)) CROSS JOIN ${rows} ON space = ? AND key = atom
        WHERE ${isPackable}`).raw(),
      get: prepare<V>(`SELECT value FROM ${rows} ${atKey} AND time <= ?`).pluck(),
      wasWritten: prepare(`SELECT 1 FROM ${table} ${inSpan} AND time > ?`),
      highest: prepare<Key | null>(`SELECT max(key) FROM ${table} WHERE space = ?`).pluck(),
      measure: prepare<{ rows: number; bytes: number }>(
        `SELECT count(*) AS rows, total(length(value) - ${packing.addedBytes}) AS bytes FROM ${table} ${inSpan}`,
      ),
    };
  }

  get(space: Space, key: Key, at: ClusterTime): V | undefined {
    const stored = this.#sql.get.get(space, key, at);
    return stored === undefined ? this.getSuperseded(space, key, at) : this.packing.fromStored(stored);
  }

  /** For a key that is known to have no present value. */
  getSuperseded(space: Space, key: Key, at: ClusterTime): V | undefined {
    const stored = this.past.hasAfter(space, at) ? this.past.get(space, key, at) : undefined;
    return stored && this.packing.fromStored(stored);
  }

  /** The values of the first so many keys: at least one, and fewer than all if they are large. */
  getMany(space: Space, keys: readonly Key[], at: ClusterTime): (V | undefined)[] {
    const some = keys.slice(0, this.rowsPerPage(space));
    const values = some.length > 1 ? this.#getPacked(space, some, at) : [undefined];
    let [count, singleBytes] = [0, 0];
    for (; count < some.length && singleBytes < SCAN_BYTES_MAX; count++) {
      if (values[count] !== undefined) continue;
      const value = this.get(space, some[count] as Key, at);
      values[count] = value;
      singleBytes += value?.length ?? 0;
    }
    values.length = count;
    this.#notePage(space, values.length, singleBytes);
    return values;
  }

  /** The most rows that one read of the space is likely to give. */
  rowsPerPage(space: Space): number {
    return this.#rowsPerPage.get(space) ?? PAGE_ROWS_MAX;
  }

  page(space: Space, scan: Scan, at: ClusterTime): Page<V> {
    const rowsMax = Math.min(scan.rowsMax, this.rowsPerPage(space));
    let rest = this.#restAfterRows(space, scan, rowsMax);
    const { from, to } = coveredBefore(rest, scan);
    // A full page has a known number of rows. Only the last must count those that it leaves out, which is slower.
    const [packed, count] = (
      rest ? this.#sql.scanPacked.get(space, from, to, at) : this.#sql.scanLastPacked.get(at, space, from, to)
    ) as [V | null, number];
    const mayHaveLong = count !== (rest ? rowsMax : 0);
    if (!mayHaveLong && !this.past.hasAfter(space, at)) {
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
    for (const key of this.past.keys(space, { ...scan, span: covered }, at)) {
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
    return isNewer || this.past.wasSupersededAfter(space, span, time);
  }

  measure(space: Space, { from, to }: Span): { rows: number; bytes: number } {
    return this.#sql.measure.get(space, from, to) as { rows: number; bytes: number };
  }

  keyAt(space: Space, { from, to }: Span, offset: number): Key | undefined {
    return this.#sql.keyAt[0].get(space, from, to, offset);
  }

  /** Undefined if the space has no rows. */
  highestKey(space: Space): Key | undefined {
    return this.#sql.highest.get(space) ?? undefined;
  }

  forgetSpace(space: Space): void {
    this.past.forgetSpace(space);
    this.#rowsPerPage.delete(space);
  }

  /** Leaves a gap for each key whose value is missing, long or not the present one. */
  #getPacked(space: Space, keys: readonly Key[], at: ClusterTime): (V | undefined)[] {
    const [packed, placesText] = this.#sql.getPacked.get(JSON.stringify(keys), space, at) as [V | null, string];
    const values = new Array<V | undefined>(keys.length);
    const places: number[] = JSON.parse(placesText);
    const found = packed ? this.packing.valuesIn(packed) : [];
    for (let turn = 0; turn < found.length; turn++) values[places[turn] as number] = found[turn];
    return values;
  }

  /** What is left of a scan after so many rows of the present table, if it has that many. */
  #restAfterRows(space: Space, scan: Scan, count: number): Span | undefined {
    const last = this.#sql.keyAt[scan.reverse ? 1 : 0].get(space, scan.span.from, scan.span.to, count - 1);
    return last === undefined ? undefined : restAfter(last, scan);
  }

  *#pastVersions(space: Space, scan: Scan, at: ClusterTime): Generator<[Key, V | undefined]> {
    for (const key of this.past.keys(space, scan, at)) yield [key, this.past.get(space, key, at)];
  }

  /** A page that was ended by its bytes shortens the next ones, and each that was not lengthens them again. */
  #notePage(space: Space, rowCount: number, singleBytes: number): void {
    const rows = 2 * (singleBytes >= SCAN_BYTES_MAX ? Math.max(rowCount, 1) : this.rowsPerPage(space));
    if (rows < PAGE_ROWS_MAX) this.#rowsPerPage.set(space, rows);
    else this.#rowsPerPage.delete(space);
  }
}
