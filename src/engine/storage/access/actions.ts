/** MongoDB's names. Those that no command of Tesela's asks for are here so that existing role definitions load. */
export const ACTIONS = [
  'addShard',
  'anyAction',
  'appendOplogNote',
  'bypassDocumentValidation',
  'changeCustomData',
  'changeOwnCustomData',
  'changeOwnPassword',
  'changePassword',
  'changeStream',
  'collMod',
  'collStats',
  'compact',
  'configureFailPoint',
  'connPoolStats',
  'convertToCapped',
  'createCollection',
  'createIndex',
  'createRole',
  'createUser',
  'dbHash',
  'dbStats',
  'dropCollection',
  'dropDatabase',
  'dropIndex',
  'dropRole',
  'dropUser',
  'enableProfiler',
  'enableSharding',
  'find',
  'fsync',
  'getClusterParameter',
  'getCmdLineOpts',
  'getDefaultRWConcern',
  'getLog',
  'getParameter',
  'getShardMap',
  'grantRole',
  'hostInfo',
  'indexStats',
  'inprog',
  'insert',
  'killAnyCursor',
  'killAnySession',
  'killCursors',
  'killop',
  'listCollections',
  'listDatabases',
  'listIndexes',
  'listSessions',
  'listShards',
  'moveChunk',
  'netstat',
  'planCacheRead',
  'reIndex',
  'remove',
  'removeShard',
  'renameCollectionSameDB',
  'replSetGetConfig',
  'replSetGetStatus',
  'revokeRole',
  'serverStatus',
  'setClusterParameter',
  'setDefaultRWConcern',
  'setParameter',
  'shardedDataDistribution',
  'shutdown',
  'splitChunk',
  'splitVector',
  'top',
  'update',
  'useUUID',
  'validate',
  'viewRole',
  'viewUser',
  // Tesela's own.
  'teselaBackup',
  'teselaManageConsumers',
  'teselaSeeOrigins',
] as const;

export type Action = (typeof ACTIONS)[number];

/** What an action is done to: `shop.orders`, the database `shop.`, `EVERY_DATABASE` or `CLUSTER`. */
export type Target = string;

export const CLUSTER: Target = 'cluster';
export const EVERY_DATABASE: Target = '.';
export const databaseTarget = (database: string): Target => `${database}.`;

export interface Need {
  readonly action: Action;
  readonly target: Target;
}

export const needs = (target: Target, ...actions: readonly Action[]): Need[] =>
  actions.map((action) => ({ action, target }));

export function describeTarget(target: Target): string {
  if (target === CLUSTER) return 'the cluster';
  if (target === EVERY_DATABASE) return 'every database';
  return target.indexOf('.') === target.length - 1 ? `the database ${target.slice(0, -1)}` : `the collection ${target}`;
}
