import type { Key, Span } from '../../base/bson/key.js';
import { byKey } from '../../base/structures/sorted.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { Database, Statement } from './database.js';
import { KEYS, type Packing } from './packed.js';

/** One collection's documents, or one index's entries. A number is never used twice. */
export type Space = number;

/** The space of a collection that a transaction has yet to commit. It is always empty. */
export const UNSTORED: Space = 0;

export interface Row<V> {
  readonly key: Key;
  readonly value: V;
}

export interface Scan {
  readonly span: Span;
  readonly reverse: boolean;
  readonly rowsMax: number;
}

/** The next rows of a span. It may be empty and still have a rest. */
export interface Scanned<T> {
  readonly rows: readonly T[];
  readonly rest: Span | undefined;
}

/** SQLite blocks the event loop, so a scan stops after about this much. */
const SCAN_BYTES_MAX = 1024 * 1024;
const PACKED_KEYS_MAX = 1024;
/** A statement costs as much to run as a row to insert, so rows go in this many at a time. */
const GROUP_ROWS = 8;
const COLUMNS = 4;
const DELETE_ROWS_MAX = 1000;

type Version<V> = [key: Key, value: V, time: ClusterTime];

/**
 * Keys and values that can be read as of any time in the snapshot window. Present values are in one table and
 * superseded ones in another, so that reading the present never steps over dead versions.
 */
export class VersionedTable<V extends Buffer | string> {
  /** The last time that a value of each space was superseded: later snapshots need only the present table. */
  readonly #supersededAt = new Map<Space, ClusterTime>();
  /** No key of a space is above this, so the usual new `_id`, which is higher than all before it, needs no search. */
  readonly #highest = new Map<Space, Key>();
  /** The columns of rows that wait to be inserted together. */
  #queued: unknown[] = [];
  readonly #statements;
  /** Told of the rows that leave the table. */
  onDeleted: ((count: number) => void) | undefined;

  constructor(
    database: Database,
    table: 'documents' | 'entries',
    private readonly packing: Packing<V>,
  ) {
    const past = `past.old_${table}`;
    database.exec(`
      CREATE TABLE ${past} (space INTEGER, key TEXT, time INTEGER, until INTEGER, value ANY) STRICT;
      CREATE INDEX ${past}_by_key ON old_${table} (space, key, until, time);
    `);
    const prepare = <Row>(sql: string): Statement<Row> => database.prepare<unknown[], Row>(sql);
    const scans = (from: string, condition = '') =>
      ['ASC', 'DESC'].map((order) =>
        prepare<Version<V>>(
          `SELECT key, value, time FROM ${from} WHERE space = ? AND key >= ? AND key < ? ${condition} ORDER BY key ${order}`,
        ).raw(),
      ) as [Statement<Version<V>>, Statement<Version<V>>];
    const atKey = 'WHERE space = ? AND key = ?';
    const inSpan = 'WHERE space = ? AND key >= ? AND key < ?';
    const cell = packing.cell('value', 'time <= ?');
    // A bare parameter in LIMIT would have the statement compiled again for each value.
    const packedScan = (order: string) =>
      prepare<[keys: string | null, values: V]>(`
        SELECT ${KEYS.joined('k')}, ${packing.joined('v')} FROM (
          SELECT ${KEYS.cell('key', 'true')} AS k, ${cell} AS v FROM ${table} ${inSpan} ORDER BY key ${order} LIMIT ? + 0
        )`).raw();
    const keyScan = (from: string, condition = '') =>
      prepare<string | null>(`
        SELECT ${KEYS.joined('k')} FROM (
          SELECT ${KEYS.cell('key', 'true')} AS k FROM ${from} ${inSpan} ${condition} ORDER BY key LIMIT ? + 0
        )`).pluck();
    this.#statements = {
      keys: keyScan(table),
      keysPast: keyScan(past, 'AND time <= ? AND until > ?'),
      scanPacked: [packedScan('ASC'), packedScan('DESC')] as const,
      getPacked: prepare<V>(`
        SELECT ${packing.joined(cell)} FROM (SELECT atom FROM json_each(?)) LEFT JOIN ${table} ON space = ? AND key = atom
      `).pluck(),
      get: prepare<V>(`SELECT value FROM ${table} ${atKey} AND time <= ?`).pluck(),
      getPast: prepare<V | null>(
        `SELECT iif(time <= ?, value, NULL) FROM ${past} ${atKey} AND until > ? ORDER BY until LIMIT 1`,
      ).pluck(),
      wasWritten: prepare(`SELECT 1 FROM ${table} ${inSpan} AND time > ?`),
      wasSuperseded: prepare(`SELECT 1 FROM ${past} ${inSpan} AND until > ?`),
      scan: scans(table),
      scanPast: scans(past, 'AND time <= ? AND until > ?'),
      insert: prepare(`INSERT OR IGNORE INTO ${table} VALUES (?, ?, ?, ?)`),
      insertGroup: prepare(`INSERT OR IGNORE INTO ${table} VALUES ${Array(GROUP_ROWS).fill('(?, ?, ?, ?)').join()}`),
      highest: prepare<Key | null>(`SELECT max(key) FROM ${table} WHERE space = ?`).pluck(),
      update: prepare(`UPDATE ${table} SET time = ?, value = ? ${atKey}`),
      delete: prepare(`DELETE FROM ${table} ${atKey}`),
      supersede: prepare(`INSERT INTO ${past} SELECT space, key, time, ?, value FROM ${table} ${atKey} AND time < ?`),
      measure: prepare<{ rows: number; bytes: number }>(
        `SELECT count(*) AS rows, total(length(value) - ${packing.addedBytes}) AS bytes FROM ${table} ${inSpan}`,
      ),
      keyAt: prepare<Key>(`SELECT key FROM ${table} ${inSpan} ORDER BY key LIMIT 1 OFFSET ?`).pluck(),
      forget: prepare(
        `DELETE FROM ${past} WHERE rowid < (SELECT min(rowid) FROM ${past}) + ${DELETE_ROWS_MAX} AND until <= ?`,
      ),
      purge: prepare(`DELETE FROM ${table} WHERE space = ? LIMIT ${DELETE_ROWS_MAX}`),
    };
  }

  get(space: Space, key: Key, at: ClusterTime): V | undefined {
    const present = key > this.#highestOf(space) ? undefined : this.#getPresent(space, key, at);
    if (present !== undefined || !this.#hasPast(space, at)) return present;
    const past = this.#sql.getPast.get(at, space, key, at);
    return past === null ? undefined : past && this.packing.fromStored(past);
  }

  /** The values of the first so many keys: at least one, and fewer than all if they are large. */
  getMany(space: Space, keys: readonly Key[], at: ClusterTime): (V | undefined)[] {
    const some = keys.slice(0, PACKED_KEYS_MAX);
    const packed =
      some.length > 1 ? this.packing.unpack(this.#sql.getPacked.get(at, JSON.stringify(some), space) as V) : [];
    const values: (V | undefined)[] = [];
    let singleBytes = 0;
    for (const key of some) {
      let value = packed[values.length];
      if (value === undefined) {
        value = this.get(space, key, at);
        singleBytes += value?.length ?? 0;
      }
      values.push(value);
      if (singleBytes >= SCAN_BYTES_MAX) break;
    }
    return values;
  }

  scan(space: Space, { span, reverse, rowsMax }: Scan, at: ClusterTime): Scanned<Row<V>> {
    const rows: Row<V>[] = [];
    let rest: Span | undefined;
    let covered = span;
    /** Narrows what is covered, by each table that is read, to where that had to stop. */
    const stopAt = (key: Key) => {
      const cut = reverse ? key : keyAfter(key);
      covered = reverse ? { from: cut, to: span.to } : { from: span.from, to: cut };
      rest = reverse ? { from: span.from, to: cut } : { from: cut, to: span.to };
    };
    const read = (statement: Statement<Version<V>>, ...parameters: unknown[]) => {
      let seen = 0;
      let bytes = 0;
      for (const [key, value, time] of statement.iterate(space, covered.from, covered.to, ...parameters)) {
        if (time <= at) rows.push({ key, value: this.packing.fromStored(value) });
        bytes += key.length + value.length;
        if (++seen >= rowsMax || bytes >= SCAN_BYTES_MAX) return stopAt(key);
      }
    };
    const readPacked = (keys: readonly Key[], packed: readonly (V | undefined)[]) => {
      let singleBytes = 0;
      for (let place = 0; place < keys.length; place++) {
        const key = keys[place] as Key;
        const value = packed[place] ?? this.#getPresent(space, key, at);
        if (value !== undefined) rows.push({ key, value });
        if (value !== packed[place]) singleBytes += value?.length ?? 0;
        if (place + 1 >= rowsMax || singleBytes >= SCAN_BYTES_MAX) return stopAt(key);
      }
    };
    const direction = reverse ? 1 : 0;
    const [packedKeys, packedValues] =
      this.#sql.scanPacked[direction].get(at, space, span.from, span.to, rowsMax) ?? [];
    const keys = packedKeys ? KEYS.unpack(packedKeys) : [];
    if (!keys.every((key) => key !== undefined)) read(this.#sql.scan[direction]);
    else if (packedValues) readPacked(keys, this.packing.unpack(packedValues));
    if (!this.#hasPast(space, at)) return { rows, rest };
    read(this.#sql.scanPast[direction], at, at);
    const merged = rows.filter(({ key }) => key >= covered.from && key < covered.to).sort(byKey);
    return { rows: reverse ? merged.reverse() : merged, rest };
  }

  /**
   * The next keys of a span, without touching a value: all that had one at the time, and some that are newer.
   * Undefined if any is too long to be read in this way.
   */
  scanKeys(space: Space, span: Span, keysMax: number, at: ClusterTime): Scanned<Key> | undefined {
    let { to } = span;
    const read = (statement: Statement<string | null>, ...parameters: unknown[]) => {
      const packed = statement.get(space, span.from, to, ...parameters, keysMax);
      const keys = packed ? KEYS.unpack(packed) : [];
      if (keys.length === keysMax) to = keyAfter(keys.at(-1) ?? '');
      return keys;
    };
    const present = read(this.#sql.keys);
    const past = this.#hasPast(space, at) ? read(this.#sql.keysPast, at, at) : [];
    if (present.includes(undefined) || past.includes(undefined)) return undefined;
    const keys = (past.length > 0 ? [...new Set([...present, ...past])].sort() : present) as Key[];
    return { rows: keys.filter((key) => key < to), rest: to === span.to ? undefined : { from: to, to: span.to } };
  }

  wasWrittenAfter(space: Space, { from, to }: Span, time: ClusterTime): boolean {
    return [this.#sql.wasWritten, this.#sql.wasSuperseded].some((query) => query.get(space, from, to, time));
  }

  /** Does nothing if the key is there. */
  insert(space: Space, key: Key, value: V, time: ClusterTime): void {
    if (key > this.#highestOf(space)) this.#highest.set(space, key);
    if (this.#queued.push(space, key, time, this.packing.toStored(value)) === COLUMNS * GROUP_ROWS) this.flush();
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
    return this.#sql.keyAt.get(space, from, to, offset);
  }

  /** Deletes some of the versions that no snapshot from `floor` on can see. Returns whether it found any. */
  forgetSome(floor: ClusterTime): boolean {
    return this.#sql.forget.run(floor).changes > 0;
  }

  /** Deletes some rows of a space that is no longer used. Returns whether it found any. */
  purgeSome(space: Space): boolean {
    this.#supersededAt.delete(space);
    this.#highest.delete(space);
    const { changes } = this.#sql.purge.run(space);
    this.onDeleted?.(changes);
    return changes > 0;
  }

  get #sql() {
    this.flush();
    return this.#statements;
  }

  #getPresent(space: Space, key: Key, at: ClusterTime): V | undefined {
    const stored = this.#sql.get.get(space, key, at);
    return stored && this.packing.fromStored(stored);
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
    this.#supersededAt.set(space, time);
    this.#sql.supersede.run(time, space, key, time);
  }

  #hasPast(space: Space, at: ClusterTime): boolean {
    return (this.#supersededAt.get(space) ?? 0) > at;
  }
}

/** The least string above a key. */
export const keyAfter = (key: Key): Key => `${key}\x01`;
