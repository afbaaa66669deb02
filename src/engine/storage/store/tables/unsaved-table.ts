import type { Key, Span } from '../../../base/bson/key.js';
import type { ClusterTime } from '../../../base/time/cluster-time.js';
import type { TableName } from '../sqlite/database.js';
import type { Space } from './scan.js';
import type { RowWrites } from './table-writer.js';
import { UnsavedRows, type Version } from './unsaved-rows.js';
import type { ValueList } from './value-lists.js';

/** This time is later than every write. */
export const LATEST: ClusterTime = Number.MAX_SAFE_INTEGER;

/** The writes to a table that SQLite does not show yet: those that are being saved, and those that came since. */
export class UnsavedTable<V extends Buffer | string> {
  /** What the writes that no checkpoint has taken hold in memory. */
  bytes = 0;
  /** How often scans have stepped over a row that an unsaved write deletes. Saving the writes ends that waste. */
  steppedOverCount = 0;
  #waiting = new Map<Space, UnsavedRows<V>>();
  #saving = new Map<Space, UnsavedRows<V>>();

  constructor(
    private readonly table: TableName,
    private readonly newValues: (expectedBytes: number) => ValueList<V>,
  ) {}

  add(space: Space, key: Key, value: V | undefined, time: ClusterTime, pastRow: number): void {
    let rows = this.#waiting.get(space);
    if (!rows) {
      rows = new UnsavedRows(this.newValues);
      this.#waiting.set(space, rows);
    }
    this.bytes += rows.add(key, value, time, pastRow);
  }

  has(space: Space): boolean {
    return this.#waiting.has(space) || this.#saving.has(space);
  }

  /** The last write of the key at or before that time. */
  find(space: Space, key: Key, at: ClusterTime): Version<V> | undefined {
    return this.#waiting.get(space)?.find(key, at) ?? this.#saving.get(space)?.find(key, at);
  }

  /** Whether SQLite is known not to have a key that has been written. */
  isNew(space: Space, key: Key): boolean {
    const earliest = this.#saving.get(space)?.find(key, LATEST) ?? this.#waiting.get(space)?.find(key, LATEST);
    return earliest?.isOfNewKey ?? false;
  }

  /** The first so many keys of the span that have been written, in the order of a scan. */
  keys(space: Space, span: Span, reverse = false, countMax = Number.POSITIVE_INFINITY): Key[] {
    const keysOf = (rows: UnsavedRows<V> | undefined) => rows?.keys.candidates(span, reverse, countMax) ?? [];
    const keys = keysOf(this.#saving.get(space))
      .concat(keysOf(this.#waiting.get(space)))
      .sort();
    if (reverse) keys.reverse();
    return keys.filter((key, at) => key !== keys[at - 1]).slice(0, countMax);
  }

  /** A key that has been written both before and since the saving began counts twice. */
  count(space: Space, span: Span): number {
    return (this.#waiting.get(space)?.keys.count(span) ?? 0) + (this.#saving.get(space)?.keys.count(span) ?? 0);
  }

  /** Returns the writes so far. They can still be read, until `endSaving` says that SQLite shows them. */
  beginSaving(): RowWrites[] {
    const { table } = this;
    [this.#saving, this.#waiting] = [this.#waiting, new Map()];
    this.bytes = this.steppedOverCount = 0;
    return [...this.#saving].flatMap(([space, { pieces }]) =>
      pieces.map(({ keys, times, pastRows, values }) => ({
        table,
        space,
        keys,
        times,
        pastRows,
        values: values.sendable,
      })),
    );
  }

  endSaving(): void {
    this.#saving = new Map();
  }
}
