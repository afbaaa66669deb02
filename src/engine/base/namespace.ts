import { CommandError } from './errors.js';
import { DATABASE_NAME_BYTES_MAX, NAMESPACE_BYTES_MAX } from './limits.js';

/** `database.collection`. An event about a whole database has an empty collection name. */
export type Namespace = string;

export const databaseOf = (namespace: Namespace): string => namespace.slice(0, namespace.indexOf('.'));
export const collectionOf = (namespace: Namespace): string => namespace.slice(namespace.indexOf('.') + 1);

/** Streams show nothing of these, as in MongoDB. */
export const isInternalDatabase = (database: string): boolean =>
  database === 'admin' || database === 'config' || database === 'local';

export function checkDatabaseName(database: string): void {
  if (!/^[^/\\. "$\0]+$/.test(database) || Buffer.byteLength(database) > DATABASE_NAME_BYTES_MAX) {
    throw new CommandError('InvalidNamespace', `Invalid database name: ${JSON.stringify(database)}`);
  }
}

export function toNamespace(database: string, collection: string): Namespace {
  const namespace = `${database}.${collection}`;
  if (collection === '' || collection.startsWith('.') || collection.includes('\0')) {
    throw new CommandError('InvalidNamespace', `Invalid namespace specified: ${JSON.stringify(namespace)}`);
  }
  return namespace;
}

export function parseNamespace(text: string): Namespace {
  if (!text.includes('.')) {
    throw new CommandError('InvalidNamespace', `${JSON.stringify(text)} is not of the form database.collection`);
  }
  checkDatabaseName(databaseOf(text));
  return toNamespace(databaseOf(text), collectionOf(text));
}

/** Reading any name finds nothing; making a collection asks more of it. */
export function checkCreatable(namespace: Namespace): void {
  const name = collectionOf(namespace);
  if (name.includes('$') || name.startsWith('system.')) {
    throw new CommandError('InvalidNamespace', `Invalid collection name: ${JSON.stringify(name)}`);
  }
  if (Buffer.byteLength(namespace) > NAMESPACE_BYTES_MAX) {
    throw new CommandError('InvalidNamespace', `A namespace may not be longer than ${NAMESPACE_BYTES_MAX} bytes`);
  }
}
