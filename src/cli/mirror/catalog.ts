import type { Document, MongoClient } from 'mongodb';
import { readAll } from '../client/raw-reads.js';
import { asDocument, fieldOf, type RawValue, stringOf } from '../ejson/raw.js';
import { SERVER_CODE, serverCodeOf } from '../failure.js';
import type { CollectionName, Scope } from '../input/namespace.js';

/** Where a target keeps the positions of what writes to it. MongoDB allows no transaction in `config` or `admin`. */
export const STATE_DATABASE = '_tesela';

/** Whether a database is a server's own, or holds positions. Neither kind is ever copied. */
export const isInternal = (database: string): boolean =>
  ['admin', 'config', 'local', STATE_DATABASE].includes(database);

/** One entry of `listCollections`. */
export interface Listing extends CollectionName {
  readonly type: string;
  /** In hex. It stays the same through a rename. A view has none. */
  readonly uuid: string | undefined;
  readonly options: RawValue;
  readonly pausesDeletes: boolean;
}

/** The hex of a UUID, past the length and the subtype of its binary value. */
export const uuidOf = (value: RawValue | undefined): string | undefined => value?.bytes.toString('hex', 5);

export const isCapped = ({ options }: Pick<Listing, 'options'>): boolean => fieldOf(options, 'size') !== undefined;

/** The collections and views of a database, or only the one that has this name. */
export async function listCollections(client: MongoClient, database: string, name?: string): Promise<Listing[]> {
  const filter: Document = name === undefined ? {} : { name };
  return (await readAll(client.db(database), { listCollections: 1, filter })).map(asDocument).map((entry) => ({
    database,
    collection: stringOf(fieldOf(entry, 'name')) as string,
    type: stringOf(fieldOf(entry, 'type')) as string,
    uuid: uuidOf(fieldOf(fieldOf(entry, 'info'), 'uuid')),
    options: fieldOf(entry, 'options') as RawValue,
    pausesDeletes: fieldOf(fieldOf(entry, 'info'), 'teselaPauseDeletes') !== undefined,
  }));
}

/** The collections and views in a scope. For a whole server, those of every database that is not internal. */
export async function listScope(client: MongoClient, { database, collection }: Scope): Promise<Listing[]> {
  if (database !== undefined) return listCollections(client, database, collection);
  const { databases } = await client.db('admin').admin().listDatabases({ nameOnly: true });
  const names = databases.map(({ name }) => name).filter((name) => !isInternal(name));
  const listings: Listing[][] = [];
  for (const name of names) listings.push(await listCollections(client, name));
  return listings.flat();
}

export const indexNameOf = (spec: RawValue): string => stringOf(fieldOf(spec, 'name')) as string;

/** The specifications of a collection's indexes, without that of `_id`, which every collection has. */
export async function listIndexes(client: MongoClient, { database, collection }: CollectionName): Promise<RawValue[]> {
  const specs = await readAll(client.db(database), { listIndexes: collection }).catch((error) => {
    if (serverCodeOf(error) === SERVER_CODE.NamespaceNotFound) return [];
    throw error;
  });
  return specs.map(asDocument).filter((spec) => indexNameOf(spec) !== '_id_' && !fieldOf(spec, 'clustered'));
}
