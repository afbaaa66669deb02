import type { ClientSession, Document, MongoClient } from 'mongodb';
import { deleteCommand, inBatches, insertCommand, replaceCommand, sendWrite } from '../client/raw-writes.js';
import { fieldOf, type RawValue } from '../ejson/raw.js';
import { type Fields, toFields } from '../ejson/values.js';
import { SERVER_CODE, serverCodeOf } from '../failure.js';
import { type CollectionName, namespaceOf } from '../input/namespace.js';

/** A document, or an `_id` to delete, that the target did not take. */
export interface Refusal<Item> {
  readonly item: Item;
  readonly code: number;
  readonly message: string;
}

/**
 * Whether a document was refused because of another: one that holds its unique key, or one whose `_id` is equal to its
 * own but spelled otherwise. Once that other is out of the way, it can be written.
 */
export const isConflict = ({ code }: Pick<Refusal<unknown>, 'code'>): boolean =>
  code === SERVER_CODE.DuplicateKey || code === SERVER_CODE.ImmutableField;

export interface WriteOptions {
  /** In a transaction the first refusal ends it. Outside one, the other documents are still written. */
  readonly session?: ClientSession | undefined;
  readonly bypassesValidation?: boolean;
}

/**
 * Writes what was read from one server into a MongoDB or a Tesela, byte for byte. It is the writing half of both
 * `migrate` and `watch --to mongodb://`.
 */
export class Target {
  constructor(
    readonly client: MongoClient,
    private readonly options: WriteOptions = {},
  ) {}

  /** The same target, for writes with other options. */
  with(options: WriteOptions): Target {
    return new Target(this.client, options);
  }

  bypassingValidation(): Target {
    return this.with({ ...this.options, bypassesValidation: true });
  }

  insert(name: CollectionName, documents: readonly Buffer[]): Promise<Refusal<Buffer>[]> {
    return this.#write(name, documents, lengthOf, (batch) => insertCommand(name.collection, batch));
  }

  replace(name: CollectionName, documents: readonly Buffer[], upsert = true): Promise<Refusal<Buffer>[]> {
    return this.#write(name, documents, lengthOf, (batch) => replaceCommand(name.collection, batch, upsert));
  }

  remove(name: CollectionName, ids: readonly RawValue[]): Promise<Refusal<RawValue>[]> {
    const sizeOf = ({ bytes }: RawValue) => bytes.length;
    return this.#write(name, ids, sizeOf, (batch) => deleteCommand(name.collection, batch));
  }

  /** @param options As `listCollections` or a `create` event gives them. */
  async create({ database, collection }: CollectionName, options?: RawValue): Promise<void> {
    const fields = toFields(options);
    fields.delete('idIndex');
    await this.#run(database, { create: collection, ...Object.fromEntries(fields) });
  }

  /** Leaves a collection that has the name already as it is, whatever its options are. */
  createIfAbsent(name: CollectionName, options?: RawValue): Promise<void> {
    return unless(SERVER_CODE.NamespaceExists, this.create(name, options));
  }

  drop({ database, collection }: CollectionName): Promise<void> {
    return unless(SERVER_CODE.NamespaceNotFound, this.#run(database, { drop: collection }));
  }

  async rename(from: CollectionName, to: CollectionName, dropTarget: boolean): Promise<void> {
    await this.#run('admin', { renameCollection: namespaceOf(from), to: namespaceOf(to), dropTarget });
  }

  async modify({ database, collection }: CollectionName, changes: Fields): Promise<void> {
    await this.#run(database, { collMod: collection, ...Object.fromEntries(changes) });
  }

  /** @param specs As `listIndexes` or a `createIndexes` event gives them. */
  async createIndexes({ database, collection }: CollectionName, specs: readonly RawValue[]): Promise<void> {
    // A listed index has no collation if it has the simple one, but a new one would inherit its collection's.
    const explicit = (spec: RawValue) =>
      fieldOf(spec, 'collation') ? toFields(spec) : toFields(spec).set('collation', { locale: 'simple' });
    await this.#run(database, { createIndexes: collection, indexes: specs.map(explicit) });
  }

  dropIndex({ database, collection }: CollectionName, index: string): Promise<void> {
    const dropping = this.#run(database, { dropIndexes: collection, index });
    return unless(SERVER_CODE.NamespaceNotFound, unless(SERVER_CODE.IndexNotFound, dropping));
  }

  #run(database: string, command: Document): Promise<Document> {
    return this.client.db(database).command({ ...command, ...this.#durability }, { session: this.options.session });
  }

  /** A write that a failover could take back must not be taken for done. A transaction says so in its commit. */
  get #durability(): Document {
    return this.options.session ? {} : { writeConcern: { w: 'majority' } };
  }

  async #write<Item>(
    { database }: CollectionName,
    items: readonly Item[],
    sizeOf: (item: Item) => number,
    commandOf: (batch: Item[]) => Document,
  ): Promise<Refusal<Item>[]> {
    const { session, bypassesValidation } = this.options;
    const refusals: Refusal<Item>[] = [];
    for (const batch of inBatches(items, sizeOf)) {
      const command: Document = { ...commandOf(batch), ordered: session !== undefined, ...this.#durability };
      if (bypassesValidation && !command.delete) command.bypassDocumentValidation = true;
      const { writeErrors = [] } = await sendWrite(this.client.db(database), command, { session });
      for (const { index, code, errmsg } of writeErrors) {
        refusals.push({ item: batch[index] as Item, code, message: errmsg });
      }
      if (session && refusals.length > 0) break;
    }
    return refusals;
  }
}

const lengthOf = (document: Buffer): number => document.length;

/** Takes one error for success, because it shows that the work was done already. */
export async function unless(code: number, work: Promise<unknown>): Promise<void> {
  await work.catch((error) => {
    if (serverCodeOf(error) !== code) throw error;
  });
}
