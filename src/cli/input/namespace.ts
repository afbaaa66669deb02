import { Args } from '@oclif/core';
import { Failure } from '../failure.js';
import { unquote } from '../units.js';

/** A collection, a database, or with neither name the whole cluster. */
export interface Scope {
  readonly database?: string;
  readonly collection?: string;
}

export type CollectionName = Required<Scope>;

/** `shop.orders`, `shop`, or for the cluster the empty string. */
export const namespaceOf = ({ database = '', collection }: Scope): string =>
  collection === undefined ? database : `${database}.${collection}`;

export const isInScope = ({ database, collection }: CollectionName, scope: Scope): boolean =>
  (scope.database ?? database) === database && (scope.collection ?? collection) === collection;

export const describeScope = (scope: Scope): string =>
  scope.collection ? namespaceOf(scope) : scope.database ? `the database ${scope.database}` : 'the whole cluster';

/** A database's name has no dot, so any dot after the first belongs to the collection's. */
export function parseScope(input: string): Scope {
  const [, database, collection] = /^([^./\\\s"$]+)(?:\.([^$]+))?$/.exec(unquote(input)) ?? [];
  if (!database) {
    throw new Failure('usage', `"${input}" is not a namespace.`, 'Write database.collection, such as shop.orders.');
  }
  return { database, collection };
}

/** Without `ignoreStdin`, oclif takes a missing argument from standard input. */
export const scopeArg = Args.custom<Scope>({ ignoreStdin: true, parse: async (text) => parseScope(text) });

function parseCollectionName(text: string): CollectionName {
  const { database, collection } = parseScope(text);
  if (database && collection) return { database, collection };
  throw new Failure('usage', `"${text}" names no collection.`, `Write database.collection, such as test.${text}.`);
}

const COLLECTION_ARG = { description: 'The collection, as database.collection.', ignoreStdin: true };

export const collectionArg = Args.custom<string>({
  ...COLLECTION_ARG,
  parse: async (text) => namespaceOf(parseCollectionName(text)),
});

export const collectionNameArg = Args.custom<CollectionName>({
  ...COLLECTION_ARG,
  parse: async (text) => parseCollectionName(text),
});

/** For someone who copied a name out of mongosh, where `db` is a variable and not a database's name. */
export const mongoshHint = ({ database, collection }: Scope): string | undefined =>
  database === 'db' && collection
    ? `Here "db" is a database's name. In mongosh, db.${collection} is test.${collection} unless you chose another database.`
    : undefined;
