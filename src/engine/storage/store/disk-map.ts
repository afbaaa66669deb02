import { decode, encode } from '../../base/codec.js';
import type { Database } from './database.js';

/** What stays in memory after it has been saved: so many values, of up to so many bytes each. */
const CACHED_VALUES_MAX = 20_000;
const CACHED_VALUE_BYTES_MAX = 512;

/** A map of state that clients can make as large as they like, and that is therefore kept in SQLite and not in memory. */
export class DiskMap<V> {
  /** The values that were used lately, and all that have changed since the last checkpoint. */
  #cached = new Map<string, V | undefined>();
  #changed = new Set<string>();
  readonly #sql;

  constructor(
    database: Database,
    private readonly kind: string,
  ) {
    const prepare = <Row>(sql: string) => database.prepare<unknown[], Row>(sql);
    this.#sql = {
      get: prepare<Buffer>('SELECT value FROM state WHERE kind = ? AND key = ?').pluck(),
      next: prepare<[string, Buffer]>(
        'SELECT key, value FROM state WHERE kind = ? AND key > ? ORDER BY key LIMIT 1',
      ).raw(),
      put: prepare('INSERT INTO state VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value'),
      delete: prepare('DELETE FROM state WHERE kind = ? AND key = ?'),
    };
  }

  get(key: string): V | undefined {
    const cached = this.#cached.get(key);
    if (cached !== undefined || this.#cached.has(key)) return cached;
    const bytes = this.#sql.get.get(this.kind, key);
    const value = bytes && decode<V>(bytes);
    if (this.#hasRoomFor(bytes)) this.#cached.set(key, value);
    return value;
  }

  /** Also to be called after changing a value in place. Undefined deletes it. */
  set(key: string, value: V | undefined): void {
    this.#cached.set(key, value);
    this.#changed.add(key);
  }

  /** The entry after a key, among those that have been saved. */
  after(key: string): [string, V | undefined] | undefined {
    const [next, bytes] = this.#sql.next.get(this.kind, key) ?? [];
    if (next === undefined) return undefined;
    return [next, this.#cached.has(next) ? this.#cached.get(next) : decode<V>(bytes as Buffer)];
  }

  save(): void {
    for (const key of this.#changed) {
      const value = this.#cached.get(key);
      const bytes = value === undefined ? undefined : encode(value);
      if (bytes) this.#sql.put.run(this.kind, key, bytes);
      else this.#sql.delete.run(this.kind, key);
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
