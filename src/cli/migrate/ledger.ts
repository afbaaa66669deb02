import { Binary, type Collection, type Db, type MongoClient } from 'mongodb';
import { documentFrom, idOf, type RawValue } from '../ejson/raw.js';
import type { Token } from '../events/token.js';
import { Failure } from '../failure.js';
import { namespaceOf } from '../input/namespace.js';
import { type Listing, STATE_DATABASE } from '../mirror/catalog.js';
import type { Source } from './source.js';

const FORMAT_VERSION = 1;
const POSTPONED_PAGE_DOCUMENTS = 1000;

interface MigrationDocument {
  _id: string;
  version: number;
  scope: string;
  /** The names that the source has been known by. */
  sources: string[];
  /** In the source's change stream. A plain copy has none. */
  position?: Token;
  /** In the target's own change stream, if the migration has ended. */
  end?: Token | undefined;
}

/** What is on record of one collection or view. */
export interface Entry {
  /** See `keyOf`. */
  readonly key: string;
  /** The key of its copy in the target. */
  readonly targetKey: string;
  /** The `_id` up to which its documents are copied. */
  after?: RawValue | undefined;
  copiedDocuments: number;
  isCopied: boolean;
}

type EntryDocument = Omit<Entry, 'after'> & { _id: string; migration: string; after?: Binary | undefined };

/** A document that a conflict kept out of the target, and that is to be read from the source again. */
interface PostponedDocument {
  _id: { entry: string; id: Binary };
}

/** What tells a collection from all others, whatever it is renamed to. A view cannot be renamed. */
export const keyOf = (listing: Listing): string => listing.uuid ?? namespaceOf(listing);

/** An `_id` is stored inside a binary value, where the driver cannot change its type. */
const pack = (id: RawValue): Binary => new Binary(documentFrom([['_id', id]]).bytes);
const unpack = (packed: Binary): RawValue => idOf(Buffer.from(packed.value()));

/** How far a migration has got. It is kept in the target, so the same command resumes it from any machine. */
export class Ledger {
  readonly #migrations: Collection<MigrationDocument>;
  readonly #entries: Collection<EntryDocument>;
  readonly #postponed: Collection<PostponedDocument>;

  private constructor(
    database: Db,
    private readonly source: Source,
    readonly id: string,
  ) {
    this.#migrations = database.collection('migrations');
    this.#entries = database.collection('migratedCollections', { ignoreUndefined: true });
    this.#postponed = database.collection('postponedDocuments');
  }

  /** The ledger of the migration of this scope from this source, which need not have begun. It changes nothing. */
  static async find(target: MongoClient, source: Source): Promise<Ledger> {
    const database = target.db(STATE_DATABASE);
    const scope = namespaceOf(source.scope);
    const found = await database
      .collection<MigrationDocument>('migrations')
      .findOne({ scope, sources: { $in: source.names } });
    if (found && found.version > FORMAT_VERSION) {
      throw new Failure('failed', 'This migration was begun by a newer release of Tesela.', 'Resume it with that one.');
    }
    return new Ledger(database, source, found?._id ?? `${source.names[0]} ${scope}`.trim());
  }

  async position(): Promise<Token | undefined> {
    return (await this.#migrations.findOne({ _id: this.id }))?.position;
  }

  /** Puts the migration on record, and the position if there is one. */
  async save(position: Token | undefined): Promise<void> {
    const { scope, names } = this.source;
    const $set = { version: FORMAT_VERSION, scope: namespaceOf(scope), position };
    const update = { $set, $addToSet: { sources: { $each: names } } };
    await this.#migrations.updateOne({ _id: this.id }, update, { upsert: true, ignoreUndefined: true });
  }

  async end(): Promise<Token | undefined> {
    return (await this.#migrations.findOne({ _id: this.id }))?.end;
  }

  async saveEnd(end: Token | undefined): Promise<void> {
    await this.#migrations.updateOne({ _id: this.id }, end ? { $set: { end } } : { $unset: { end: true } });
  }

  /** Call it only once every entry is forgotten. */
  async erase(): Promise<void> {
    await this.#migrations.deleteOne({ _id: this.id });
  }

  async entries(): Promise<Entry[]> {
    const stored = await this.#entries.find({ migration: this.id }).toArray();
    return stored.map(({ _id, migration, after, ...entry }) => ({ ...entry, after: after && unpack(after) }));
  }

  async saveEntry(entry: Entry): Promise<void> {
    const document = { ...entry, migration: this.id, after: entry.after && pack(entry.after) };
    await this.#entries.replaceOne({ _id: this.#idOf(entry) }, document, { upsert: true });
  }

  async forget(entry: Entry): Promise<void> {
    await this.#postponed.deleteMany({ '_id.entry': this.#idOf(entry) });
    await this.#entries.deleteOne({ _id: this.#idOf(entry) });
  }

  async postpone(entry: Entry, ids: readonly RawValue[]): Promise<void> {
    const operations = this.#postponedIds(entry, ids).map((_id) => ({
      replaceOne: { filter: { _id }, replacement: {}, upsert: true },
    }));
    await this.#postponed.bulkWrite(operations);
  }

  async resolve(entry: Entry, ids: readonly RawValue[]): Promise<void> {
    await this.#postponed.deleteMany({ _id: { $in: this.#postponedIds(entry, ids) } });
  }

  /** The keys of the entries that have postponed documents. */
  async keysWithPostponed(): Promise<Set<string>> {
    const ids: string[] = await this.#postponed.distinct('_id.entry');
    const prefix = this.#idOf({ key: '' });
    return new Set(ids.filter((id) => id.startsWith(prefix)).map((id) => id.slice(prefix.length)));
  }

  async *postponed(entry: Entry): AsyncGenerator<RawValue[]> {
    let page: RawValue[] = [];
    for await (const { _id } of this.#postponed.find({ '_id.entry': this.#idOf(entry) })) {
      if (page.push(unpack(_id.id)) < POSTPONED_PAGE_DOCUMENTS) continue;
      yield page;
      page = [];
    }
    if (page.length > 0) yield page;
  }

  #idOf({ key }: Pick<Entry, 'key'>): string {
    return `${this.id}: ${key}`;
  }

  #postponedIds(entry: Entry, ids: readonly RawValue[]): PostponedDocument['_id'][] {
    return ids.map((id) => ({ entry: this.#idOf(entry), id: pack(id) }));
  }
}
