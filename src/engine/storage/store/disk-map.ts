import { decode, encode } from '../../base/codec.js';
import { entrySql } from './saved-map.js';
import { crossChecked } from './sqlite/cross-check.js';
import type { Store } from './store.js';

/** What stays in memory after it has been saved: so many values, of up to so many bytes each. */
const CACHED_VALUES_MAX = 20_000;
const CACHED_VALUE_BYTES_MAX = 512;

const ROWS = crossChecked({ table: 'state', indexed: ['kind', 'key'], guarded: 'value' });

/** A map of state that clients can make as large as they like, and that is therefore kept in SQLite and not in memory. */
export class DiskMap<V> {
  /** The values that were used lately, and all that have changed since the last checkpoint. */
  #cached = new Map<string, V | undefined>();
  #changed = new Set<string>();
  /** What the last checkpoint took. SQLite may not have it until the next one begins. */
  #saving = new Map<string, V | undefined>();
  readonly #sql;

  constructor(
    private readonly store: Pick<Store, 'database' | 'deferred'>,
    private readonly kind: string,
  ) {
    const prepare = <Row>(sql: string) => store.database.prepare<unknown[], Row>(sql);
    this.#sql = {
      get: prepare<Buffer>(`SELECT value FROM ${ROWS} WHERE kind = ? AND key = ?`).pluck(),
      next: prepare<[string, Buffer]>(
        `SELECT key, value FROM ${ROWS} WHERE kind = ? AND key > ? ORDER BY key LIMIT 1`,
      ).raw(),
    };
  }

  get(key: string): V | undefined {
    const cached = this.#cached.get(key);
    if (cached !== undefined || this.#cached.has(key)) return cached;
    if (this.#saving.has(key)) return this.#saving.get(key);
    const bytes = this.#sql.get.get(this.kind, key);
    const value = bytes && decode<V>(bytes);
    if (this.#hasRoomFor(bytes)) this.#cached.set(key, value);
    return value;
  }

  /** Must also be called after a value has been changed in place. Undefined deletes the key. */
  set(key: string, value: V | undefined): void {
    this.#cached.set(key, value);
    this.#changed.add(key);
  }

  /** The entry after a key, among those that have been saved. */
  after(key: string): [string, V | undefined] | undefined {
    const [next, bytes] = this.#sql.next.get(this.kind, key) ?? [];
    if (next === undefined) return undefined;
    const newer = [this.#cached, this.#saving].find((values) => values.has(next));
    return [next, newer ? newer.get(next) : decode<V>(bytes as Buffer)];
  }

  save(): void {
    this.#saving = new Map();
    for (const key of this.#changed) {
      const value = this.#cached.get(key);
      const bytes = value === undefined ? undefined : encode(value);
      this.store.deferred.add(entrySql(this.kind, key, bytes));
      this.#saving.set(key, value);
      if (!this.#hasRoomFor(bytes)) this.#cached.delete(key);
    }
    this.#changed = new Set();
    // Those that are still in use come back at once.
    if (this.#cached.size >= CACHED_VALUES_MAX) this.#cached = new Map();
  }

  #hasRoomFor(bytes: Buffer | undefined): boolean {
    return (bytes?.length ?? 0) <= CACHED_VALUE_BYTES_MAX && this.#cached.size < CACHED_VALUES_MAX;
  }
}
