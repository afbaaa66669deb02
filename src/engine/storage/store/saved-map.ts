import { decode, encode } from '../../base/codec.js';
import type { Database, Statement } from './sqlite/database.js';
import type { DeferredSql, Sql } from './sqlite/deferred-sql.js';

/** Begins the name of each map that tells of this node's own disk. All others are the same on every node. */
export const LOCAL_PREFIX = 'local ';

/** The statement that stores one entry of a map, or deletes it if it has no bytes. */
export const entrySql = (kind: string, key: string | number, bytes: Buffer | undefined): Sql =>
  bytes
    ? ['INSERT INTO state VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value', kind, key, bytes]
    : ['DELETE FROM state WHERE kind = ? AND key = ?', kind, key];

/** The maps of state: held in memory, and written to SQLite at each checkpoint. */
export class SavedMaps {
  readonly #maps = new Map<string, SavedMap<string | number, unknown>>();
  readonly #load: Statement<[string | number, Buffer]>;

  constructor(
    database: Database,
    private readonly deferred: DeferredSql,
  ) {
    this.#load = database
      .prepare<unknown[], [string, Buffer]>('SELECT key, value FROM state WHERE kind = ? ORDER BY key')
      .raw();
  }

  open<K extends string | number, V>(kind: string): SavedMap<K, V> {
    const map = new SavedMap(new Map(this.#load.all(kind).map(([key, value]) => [key as K, decode<V>(value)])));
    this.#maps.set(kind, map);
    return map;
  }

  openLocal<K extends string | number, V>(kind: string): SavedMap<K, V> {
    return this.open(LOCAL_PREFIX + kind);
  }

  /** One that is open. */
  named(kind: string): SavedMap<string | number, unknown> {
    return this.#maps.get(kind) as SavedMap<string | number, unknown>;
  }

  save(): void {
    for (const [kind, map] of this.#maps) {
      for (const key of map.takeChangedKeys()) {
        const value = map.get(key);
        this.deferred.add(entrySql(kind, key, value === undefined ? undefined : encode(value)));
      }
    }
  }
}

/** The order of its entries differs after a restart, so nothing that apply decides may depend on it. */
export class SavedMap<K, V> {
  #changed = new Set<K>();

  constructor(private readonly contents: Map<K, V>) {}

  get size(): number {
    return this.contents.size;
  }

  get(key: K): V | undefined {
    return this.contents.get(key);
  }

  /** Also to be called after changing a value in place. */
  set(key: K, value: V): void {
    this.contents.set(key, value);
    this.#changed.add(key);
  }

  delete(key: K): void {
    if (this.contents.delete(key)) this.#changed.add(key);
  }

  entries(): IterableIterator<[K, V]> {
    return this.contents.entries();
  }

  values(): IterableIterator<V> {
    return this.contents.values();
  }

  takeChangedKeys(): Set<K> {
    const changed = this.#changed;
    this.#changed = new Set();
    return changed;
  }
}
