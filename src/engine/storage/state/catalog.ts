import { detach } from '../../base/codec.js';
import { databaseOf, type Namespace } from '../../base/namespace.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { Definition } from '../journal/record.js';
import type { SavedMap, SavedMaps } from '../store/saved-map.js';
import type { Space } from '../store/tables/versioned-table.js';
import { Collection, type Index, type StoredCollection } from './collection.js';

interface PastVersion {
  readonly until: ClusterTime;
  readonly collection: Collection | undefined;
}

/** The collections and views, now and throughout the snapshot window. */
export class Catalog {
  readonly #stored: SavedMap<Namespace, StoredCollection>;
  readonly #present = new Map<Namespace, Collection>();
  readonly #bySpace = new Map<Space, Collection>();
  readonly #byUuid = new Map<string, Collection>();
  readonly #byDatabase = new Map<string, Set<Collection>>();
  /** The databases by their names in lower case. Two nodes may have created twins at the same moment. */
  readonly #byFoldedName = new Map<string, Set<string>>();
  readonly #past = new Map<Namespace, PastVersion[]>();
  /** Spaces that nothing names any more, and since when. Their rows stay while a snapshot can see them. */
  readonly abandoned: SavedMap<Space, ClusterTime>;
  /** For each index that has ever held an array, this has a bit for every field that did. */
  readonly multikey: SavedMap<Space, number>;

  constructor(
    maps: SavedMaps,
    private readonly newSpace: () => Space,
    private readonly imagesByDefault: () => boolean,
  ) {
    this.#stored = maps.open('collections');
    this.abandoned = maps.open('abandoned');
    this.multikey = maps.open('multikey');
    for (const [namespace, stored] of this.#stored.entries()) this.#add(new Collection(namespace, stored));
  }

  get(namespace: Namespace): Collection | undefined {
    return this.#present.get(namespace);
  }

  inSpace(space: Space): Collection | undefined {
    return this.#bySpace.get(space);
  }

  /** A rename keeps the UUID, so this finds a collection under any name. It is quickest given the present one. */
  withUuid(uuid: Buffer, likelyName: Namespace): Collection | undefined {
    const named = this.get(likelyName);
    return named?.uuid?.equals(uuid) ? named : this.#byUuid.get(uuid.toString('hex'));
  }

  /** Whether a write to the namespace would keep images. */
  keepsImages(namespace: Namespace): boolean {
    return this.get(namespace)?.keepsImages ?? this.imagesByDefault();
  }

  at(namespace: Namespace, time: ClusterTime): Collection | undefined {
    const past = this.#past.get(namespace)?.find(({ until }) => until > time);
    return past ? past.collection : this.get(namespace);
  }

  /** The collections and views that existed at that time, in no order. */
  listAt(time: ClusterTime): Collection[] {
    return [...new Set([...this.#present.keys(), ...this.#past.keys()])].flatMap((name) => this.at(name, time) ?? []);
  }

  /** The collections and views of one database or of all, in order of name. */
  list(database?: string): Collection[] {
    const collections = database === undefined ? this.#present.values() : (this.#byDatabase.get(database) ?? []);
    return [...collections].sort((a, b) => (a.namespace < b.namespace ? -1 : 1));
  }

  /** The collections with an index besides the one on `_id`, in no order. */
  indexed(): Collection[] {
    return [...this.#present.values()].filter(({ indexes }) => indexes.length > 0);
  }

  hasDatabase(database: string): boolean {
    return this.#byDatabase.has(database);
  }

  /** A database whose name is this one but for letter case. */
  databaseLike(name: string): string | undefined {
    const [first] = this.#byFoldedName.get(name.toLowerCase()) ?? [];
    return first;
  }

  /** The databases that hold a collection or a view, in order of name. */
  databases(): string[] {
    return [...this.#byDatabase.keys()].sort();
  }

  define(namespace: Namespace, definition: Definition, time: ClusterTime): Collection {
    const previous = this.get(namespace);
    const space = previous?.space ?? this.newSpace();
    const indexes = definition.indexes.map(({ spec, builder }) => ({
      spec,
      builder,
      space: previous?.index(spec.get('name') as string)?.space ?? this.newSpace(),
    }));
    for (const old of previous?.indexes ?? []) {
      if (!indexes.some((index) => index.space === old.space)) this.abandoned.set(old.space, time);
    }
    const { uuid, options } = definition;
    const imagesByDefault = this.imagesByDefault();
    return this.#put(namespace, detach({ uuid, options, space, indexes, version: time, imagesByDefault }), time);
  }

  /** Gives each collection a new version, which voids the writes that were evaluated under the old default. */
  applyImageDefault(time: ClusterTime): void {
    const imagesByDefault = this.imagesByDefault();
    for (const { namespace, stored, view } of this.list()) {
      if (view || Boolean(stored.imagesByDefault) === imagesByDefault) continue;
      this.#put(namespace, { ...stored, version: time, imagesByDefault }, time);
    }
  }

  drop(collection: Collection, time: ClusterTime): void {
    for (const { space } of [collection, ...collection.indexes]) this.abandoned.set(space, time);
    this.#remove(collection.namespace, time);
  }

  rename(collection: Collection, to: Namespace, time: ClusterTime): void {
    this.#remove(collection.namespace, time);
    this.#put(to, { ...collection.stored, version: time }, time);
  }

  noteArrays({ space }: Index, fields: number): void {
    this.multikey.set(space, (this.multikey.get(space) ?? 0) | fields);
  }

  forgetThrough(floor: ClusterTime): void {
    for (const [namespace, versions] of this.#past) {
      const kept = versions.filter(({ until }) => until > floor);
      if (kept.length > 0) this.#past.set(namespace, kept);
      else this.#past.delete(namespace);
    }
  }

  #put(namespace: Namespace, stored: StoredCollection, time: ClusterTime): Collection {
    this.#remove(namespace, time);
    this.#stored.set(namespace, stored);
    return this.#add(new Collection(namespace, stored));
  }

  #add(collection: Collection): Collection {
    const database = databaseOf(collection.namespace);
    this.#present.set(collection.namespace, collection);
    this.#bySpace.set(collection.space, collection);
    if (collection.uuid) this.#byUuid.set(collection.uuid.toString('hex'), collection);
    this.#byDatabase.set(database, (this.#byDatabase.get(database) ?? new Set<Collection>()).add(collection));
    const folded = database.toLowerCase();
    this.#byFoldedName.set(folded, (this.#byFoldedName.get(folded) ?? new Set<string>()).add(database));
    return collection;
  }

  #remove(namespace: Namespace, time: ClusterTime): void {
    const versions = this.#past.get(namespace) ?? [];
    const collection = this.get(namespace);
    versions.push({ until: time, collection });
    this.#past.set(namespace, versions);
    this.#stored.delete(namespace);
    this.#present.delete(namespace);
    if (collection) this.#bySpace.delete(collection.space);
    if (collection?.uuid) this.#byUuid.delete(collection.uuid.toString('hex'));
    const database = databaseOf(namespace);
    const siblings = this.#byDatabase.get(database);
    if (!collection || !siblings?.delete(collection) || siblings.size > 0) return;
    this.#byDatabase.delete(database);
    const twins = this.#byFoldedName.get(database.toLowerCase());
    if (twins?.delete(database) && twins.size === 0) this.#byFoldedName.delete(database.toLowerCase());
  }
}
