import type { Key, Span } from '../../../base/bson/key.js';
import { SCAN_BYTES_MAX } from '../../../base/limits.js';
import type { ClusterTime } from '../../../base/time/cluster-time.js';
import type { Database, TableName } from '../sqlite/database.js';
import type { Packing } from './packed.js';
import { PastVersions } from './past-versions.js';
import {
  coveredBefore,
  inScanOrder,
  keyAfter,
  type Row,
  restAfter,
  type Scan,
  type Scanned,
  type Space,
} from './scan.js';
import { PAGE_ROWS_MAX, type Page, StoredTable } from './stored-table.js';
import { LATEST, UnsavedTable } from './unsaved-table.js';
import type { ValueList } from './value-lists.js';

export { keyAfter, type Row, type Scan, type Scanned, type Space } from './scan.js';

/** The space of a collection that a transaction has yet to commit. It is always empty. */
export const UNSTORED: Space = 0;

/**
 * Keys and values that can be read as of any time in the snapshot window. A write stays in memory until a checkpoint
 * has taken it to SQLite, so a read lays the unsaved writes over the stored rows.
 */
export class VersionedTable<V extends Buffer | string> {
  readonly unsaved: UnsavedTable<V>;
  #deletedCount = 0;
  /** No key of a space is above this, so the usual new `_id`, which is higher than all before it, needs no search. */
  readonly #highest = new Map<Space, Key>();
  readonly #writtenAt = new Map<Space, ClusterTime>();
  readonly #past: PastVersions<V>;
  readonly #stored: StoredTable<V>;

  constructor(
    database: Database,
    table: TableName,
    private readonly packing: Packing<V>,
    newValues: (expectedBytes: number) => ValueList<V>,
  ) {
    this.unsaved = new UnsavedTable(table, newValues);
    this.#past = new PastVersions(database, table);
    this.#stored = new StoredTable(database, table, packing, this.#past);
  }

  get(space: Space, key: Key, at: ClusterTime): V | undefined {
    if (key > this.#highestOf(space)) return this.#stored.getSuperseded(space, key, at);
    const version = this.unsaved.find(space, key, at);
    return version ? version.value : this.#stored.get(space, key, at);
  }

  /** The values of the first so many keys: at least one, and fewer than all if they are large. */
  getMany(space: Space, keys: readonly Key[], at: ClusterTime): (V | undefined)[] {
    if (!this.unsaved.has(space)) return this.#stored.getMany(space, keys, at);
    const some = keys.slice(0, this.rowsPerPage(space));
    const versions = some.map((key) => this.unsaved.find(space, key, at));
    const others = some.filter((_, place) => !versions[place]);
    const stored = this.#stored.getMany(space, others, at);
    const values: (V | undefined)[] = [];
    let [storedCount, bytes] = [0, 0];
    for (const version of versions) {
      if (version ? bytes >= SCAN_BYTES_MAX : storedCount === stored.length) break;
      const value = version ? version.value : stored[storedCount++];
      if (version) bytes += value?.length ?? 0;
      values.push(value);
    }
    return values;
  }

  /** The most rows that one read of the space is likely to give. */
  rowsPerPage(space: Space): number {
    return this.#stored.rowsPerPage(space);
  }

  scan(space: Space, scan: Scan, at: ClusterTime): Scanned<Row<V>> {
    const { packed, rows, rest } = this.page(space, scan, at);
    return { rows: packed ? inScanOrder(this.packing.unpack(packed), scan.reverse) : rows, rest };
  }

  /** As `scan`, for a reader that can use the rows while they are packed. */
  page(space: Space, scan: Scan, at: ClusterTime): Page<V> {
    if (!this.unsaved.has(space)) return this.#stored.page(space, scan, at);
    // The head of a queue is a run of deleted rows. It is crossed in growing steps, and not a few rows at a time.
    for (let rowsMax = scan.rowsMax; ; rowsMax *= 8) {
      const page = this.#overlaidPage(space, { span: scan.span, reverse: scan.reverse, rowsMax }, at);
      if (page.packed || page.rows.length > 0 || !page.rest || rowsMax >= PAGE_ROWS_MAX) return cutTo(page, scan);
    }
  }

  /**
   * The next keys of a span, without touching a value: all that had one at the time, and some others.
   * Undefined if any is too long to be read in this way.
   */
  scanKeys(space: Space, span: Span, keysMax: number, at: ClusterTime): Scanned<Key> | undefined {
    const stored = this.#stored.scanKeys(space, span, keysMax, at);
    if (!stored || !this.unsaved.has(space)) return stored;
    const scan = { span, reverse: false };
    const written = this.unsaved.keys(space, coveredBefore(stored.rest, scan), false, keysMax);
    const rest = written.length < keysMax ? stored.rest : restAfter(written.at(-1) as Key, scan);
    const { to } = coveredBefore(rest, scan);
    return { rows: [...new Set([...stored.rows, ...written])].filter((key) => key < to).sort(), rest };
  }

  /** A write that changed nothing may count too. */
  wasWrittenAfter(space: Space, span: Span, time: ClusterTime): boolean {
    const isNewer = (key: Key) => (this.unsaved.find(space, key, LATEST)?.time ?? 0) > time;
    return this.unsaved.keys(space, span).some(isNewer) || this.#stored.wasWrittenAfter(space, span, time);
  }

  /** When the space was last written, or 0 if that was before the store was opened. */
  lastWriteTo(space: Space): ClusterTime {
    return this.#writtenAt.get(space) ?? 0;
  }

  /** An estimate for the planner, in which every unsaved write counts as one more row. */
  holdsMore(space: Space, span: Span, count: number): boolean {
    const left = count - this.unsaved.count(space, span);
    return left < 0 || this.#stored.keyAt(space, span, left) !== undefined;
  }

  /** The key that is so many rows into the span, as of the last checkpoint. */
  savedKeyAt(space: Space, span: Span, offset: number): Key | undefined {
    return this.#stored.keyAt(space, span, offset);
  }

  /** Counts the present rows of the span, and their bytes. */
  measure(space: Space, span: Span): { rows: number; bytes: number } {
    let { rows, bytes } = this.#stored.measure(space, span);
    for (const key of this.unsaved.keys(space, span)) {
      const isNew = this.unsaved.isNew(space, key);
      const old = isNew ? undefined : this.#stored.measure(space, { from: key, to: keyAfter(key) });
      const value = this.unsaved.find(space, key, LATEST)?.value;
      rows += Number(value !== undefined) - (old?.rows ?? 0);
      bytes += (value?.length ?? 0) - (old?.bytes ?? 0);
    }
    return { rows, bytes };
  }

  /** If the key is there, it must have this very value. */
  insert(space: Space, key: Key, value: V, time: ClusterTime): void {
    if (key > this.#highestOf(space)) this.#highest.set(space, key);
    this.#write(space, key, value, time, 0);
  }

  update(space: Space, key: Key, value: V, time: ClusterTime): void {
    this.#write(space, key, value, time, this.#past.nextRow(space, time));
  }

  delete(space: Space, key: Key, time: ClusterTime): void {
    this.#write(space, key, undefined, time, this.#past.nextRow(space, time));
  }

  /** Deletes a value that has moved to another node, and that no snapshot here will ask for. */
  erase(space: Space, key: Key): void {
    this.#write(space, key, undefined, 0, 0);
  }

  /** How many rows have been deleted since the last call. */
  takeDeletedCount(): number {
    const count = this.#deletedCount;
    this.#deletedCount = 0;
    return count;
  }

  hasUnsaved(space: Space): boolean {
    return this.unsaved.has(space);
  }

  isEmpty(space: Space): boolean {
    return !this.unsaved.has(space) && this.#stored.highestKey(space) === undefined;
  }

  /** No snapshot before the floor will be read again. */
  forgetBefore(floor: ClusterTime): void {
    this.#past.forgetBefore(floor);
  }

  /** Drops what is kept in memory about a space that is empty and no longer used. */
  forgetSpace(space: Space): void {
    this.#stored.forgetSpace(space);
    this.#highest.delete(space);
    this.#writtenAt.delete(space);
  }

  #write(space: Space, key: Key, value: V | undefined, time: ClusterTime, pastRow: number): void {
    this.unsaved.add(space, key, value, time, pastRow);
    if (value === undefined) this.#deletedCount++;
    if (time > this.lastWriteTo(space)) this.#writtenAt.set(space, time);
  }

  #overlaidPage(space: Space, scan: Scan, at: ClusterTime): Page<V> {
    const stored = this.#stored.page(space, scan, at);
    const keysMax = Math.min(scan.rowsMax, PAGE_ROWS_MAX);
    const keys = this.unsaved.keys(space, coveredBefore(stored.rest, scan), scan.reverse, keysMax);
    let { rest } = stored;
    const written = new Map<Key, V | undefined>();
    let [count, bytes] = [0, 0];
    for (const key of keys) {
      const version = this.unsaved.find(space, key, at);
      const value = version?.value;
      if (version) written.set(key, value);
      bytes += key.length + (value?.length ?? 0);
      if (++count < keysMax && bytes < SCAN_BYTES_MAX) continue;
      rest = restAfter(key, scan);
      break;
    }
    if (written.size === 0 && rest === stored.rest) return stored;

    const { from, to } = coveredBefore(rest, scan);
    const storedRows = stored.packed ? this.packing.unpack(stored.packed) : stored.rows;
    const rows = storedRows.filter(({ key }) => key >= from && key < to && !written.has(key));
    for (const [key, value] of written) {
      if (value === undefined) this.unsaved.steppedOverCount++;
      else rows.push({ key, value });
    }
    return { packed: undefined, rows: inScanOrder(rows, scan.reverse), rest };
  }

  #highestOf(space: Space): Key {
    let highest = this.#highest.get(space);
    if (highest === undefined) {
      highest = this.#stored.highestKey(space) ?? '';
      this.#highest.set(space, highest);
    }
    return highest;
  }
}

function cutTo<V>(page: Page<V>, scan: Scan): Page<V> {
  if (page.rows.length <= scan.rowsMax) return page;
  const rows = page.rows.slice(0, scan.rowsMax);
  return { packed: undefined, rows, rest: restAfter((rows.at(-1) as Row<V>).key, scan) };
}
