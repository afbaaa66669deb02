import type { MongoClient } from 'mongodb';
import { Admin } from '../admin/admin.js';
import { type Token, tokenPrefix } from '../events/token.js';
import {
  type CollectionName,
  describeScope,
  isInScope,
  mongoshHint,
  namespaceOf,
  type Scope,
} from '../input/namespace.js';
import { isInternal } from '../mirror/catalog.js';

/** Looking for what a user may have meant is a courtesy, so it stays short. */
const SEARCHED_DATABASES_MAX = 20;

/** What a watch needs to know before it opens its stream. */
export interface Survey {
  readonly clusterId: string;
  /** The id that it had before any restore. */
  readonly firstClusterId: string;
  /** Tokens from here on are of changes made since the watch began. */
  readonly present: Token;
  readonly exists: boolean;
  /** Whether the scope has collections, and none of them keeps pre- and post-images. */
  readonly lacksImages: boolean;
}

export async function survey(client: MongoClient, scope: Scope): Promise<Survey> {
  const history = await new Admin(client).history(namespaceOf(scope));
  const { clusterId, firstClusterId, newestTime, exists = true, keepsImages } = history;
  const present = tokenPrefix(newestTime.t, newestTime.i + 1);
  return { clusterId, firstClusterId, present, exists, lacksImages: keepsImages === false };
}

/** Those that a snapshot of the scope copies. It needs no right but that to watch the scope. */
export async function collectionsIn(client: MongoClient, scope: Scope): Promise<CollectionName[]> {
  const databases = scope.database
    ? [scope.database]
    : (await client.db('admin').admin().listDatabases({ nameOnly: true })).databases.map(({ name }) => name);
  const names: CollectionName[] = [];
  for (const database of databases.filter((name) => !isInternal(name))) {
    const listing = client.db(database).listCollections({}, { nameOnly: true, authorizedCollections: true });
    for await (const { name, type } of listing) if (type === 'collection') names.push({ database, collection: name });
  }
  return names.filter((name) => isInScope(name, scope) && !name.collection.startsWith('system.'));
}

/** The collections, in any database, with the name that was given or its last part. */
async function namesakes(client: MongoClient, { database, collection }: Scope): Promise<string[]> {
  const wanted = [collection ?? database, `${database}.${collection}`].map((name) => name?.toLowerCase());
  const { databases } = await client.db('admin').admin().listDatabases({ nameOnly: true });
  const found = databases.slice(0, SEARCHED_DATABASES_MAX).map(async ({ name: databaseName }) => {
    const collections = await client
      .db(databaseName)
      .listCollections({}, { nameOnly: true, authorizedCollections: true })
      .toArray();
    return collections
      .filter(({ name }) => wanted.includes(name.toLowerCase()))
      .map(({ name }) => `${databaseName}.${name}`);
  });
  return (await Promise.all(found)).flat();
}

/** Says that nothing has this name yet, and what the user may have meant. */
export async function describeAbsence(client: MongoClient, scope: Scope): Promise<string> {
  const others = await namesakes(client, scope);
  return [
    `${describeScope(scope)} does not exist yet. Its changes will show once it does.`,
    others.length > 0 ? `Did you mean ${others.join(' or ')}?` : undefined,
    mongoshHint(scope),
  ]
    .filter(Boolean)
    .join('\n');
}
