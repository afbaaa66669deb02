import { type AccountId, ANY_RESOURCE, accountId, homeOf, nameOf, type Privilege, type Role } from './account.js';
import { type Action, CLUSTER, databaseTarget, EVERY_DATABASE, type Target } from './actions.js';

const INSPECT: Action[] = ['collStats', 'dbStats', 'listCollections', 'listIndexes'];
const DEFINE: Action[] = ['createCollection', 'createIndex', 'dropCollection', 'dropIndex', 'renameCollectionSameDB'];
const READ: Action[] = [...INSPECT, 'changeStream', 'dbHash', 'find', 'killCursors'];
const READ_WRITE: Action[] = [...READ, ...DEFINE, 'insert', 'remove', 'update'];
const DB_ADMIN: Action[] = [
  ...INSPECT,
  ...DEFINE,
  'bypassDocumentValidation',
  'collMod',
  'compact',
  'dropDatabase',
  'validate',
];
const USER_ADMIN: Action[] = [
  'changeCustomData',
  'changePassword',
  'createRole',
  'createUser',
  'dropRole',
  'dropUser',
  'grantRole',
  'revokeRole',
  'viewRole',
  'viewUser',
];
const MOVE_RANGES: Action[] = ['enableSharding', 'moveChunk', 'splitChunk', 'splitVector'];

/** Every database has these. */
const DATABASE_ROLES = new Map<string, Action[]>([
  ['read', READ],
  ['readWrite', READ_WRITE],
  ['dbAdmin', DB_ADMIN],
  ['userAdmin', USER_ADMIN],
  ['dbOwner', [...READ_WRITE, ...DB_ADMIN, ...USER_ADMIN]],
  ['enableSharding', ['enableSharding']],
]);

const on = (resource: Target, ...actions: Action[]): Privilege => ({ resource, actions });
const anyDatabase = (actions: Action[]) => [on(EVERY_DATABASE, ...actions), on(CLUSTER, 'listDatabases')];
const READ_CONFIG = on(databaseTarget('config'), ...INSPECT, 'find');

const CLUSTER_MONITOR = [
  on(
    CLUSTER,
    'connPoolStats',
    'getCmdLineOpts',
    'getDefaultRWConcern',
    'getLog',
    'getParameter',
    'getShardMap',
    'hostInfo',
    'inprog',
    'listDatabases',
    'listSessions',
    'listShards',
    'netstat',
    'replSetGetConfig',
    'replSetGetStatus',
    'serverStatus',
    'shardedDataDistribution',
    'top',
  ),
  on(EVERY_DATABASE, 'collStats', 'dbStats', 'indexStats'),
  READ_CONFIG,
];
const CLUSTER_MANAGER = [
  on(
    CLUSTER,
    'addShard',
    'appendOplogNote',
    'getClusterParameter',
    'getDefaultRWConcern',
    'listSessions',
    'listShards',
    'removeShard',
    'replSetGetConfig',
    'replSetGetStatus',
    'setClusterParameter',
    'setDefaultRWConcern',
    'teselaManageConsumers',
    'teselaSeeOrigins',
  ),
  on(EVERY_DATABASE, ...MOVE_RANGES),
  READ_CONFIG,
];
const HOST_MANAGER = [
  on(CLUSTER, 'fsync', 'killAnyCursor', 'killAnySession', 'killop', 'setParameter', 'shutdown'),
  on(EVERY_DATABASE, 'killAnyCursor', 'killCursors'),
];
const CLUSTER_ADMIN = [...CLUSTER_MONITOR, ...CLUSTER_MANAGER, ...HOST_MANAGER, on(EVERY_DATABASE, 'dropDatabase')];
const BACKUP = [
  on(ANY_RESOURCE, ...INSPECT, 'find'),
  on(CLUSTER, 'appendOplogNote', 'getParameter', 'listDatabases', 'serverStatus', 'teselaBackup'),
];
const RESTORE = [
  on(
    EVERY_DATABASE,
    'bypassDocumentValidation',
    'collMod',
    'createCollection',
    'createIndex',
    'dropCollection',
    'insert',
    'listCollections',
  ),
  on(CLUSTER, 'getParameter', 'useUUID'),
];

/** Only `admin` has these. */
const ADMIN_ROLES = new Map<string, Privilege[]>([
  ['readAnyDatabase', anyDatabase(READ)],
  ['readWriteAnyDatabase', anyDatabase(READ_WRITE)],
  ['dbAdminAnyDatabase', anyDatabase(DB_ADMIN)],
  ['userAdminAnyDatabase', [...anyDatabase(USER_ADMIN), on(databaseTarget('config'), ...USER_ADMIN)]],
  ['clusterMonitor', CLUSTER_MONITOR],
  ['clusterManager', CLUSTER_MANAGER],
  ['hostManager', HOST_MANAGER],
  ['clusterAdmin', CLUSTER_ADMIN],
  ['backup', BACKUP],
  ['restore', RESTORE],
  // `anyAction` says it all, but connectors look for the actions that they need by name.
  [
    'root',
    [on(ANY_RESOURCE, 'anyAction'), ...anyDatabase([...READ_WRITE, ...DB_ADMIN, ...USER_ADMIN]), ...CLUSTER_ADMIN],
  ],
]);

export const ROOT_ROLE = accountId('admin', 'root');

export function builtInRole(id: AccountId): Role | undefined {
  const [database, name] = [homeOf(id), nameOf(id)];
  const actions = DATABASE_ROLES.get(name);
  if (actions) return { id, roles: [], privileges: [on(databaseTarget(database), ...actions)] };
  const privileges = database === 'admin' ? ADMIN_ROLES.get(name) : undefined;
  return privileges && { id, roles: [], privileges };
}

export const builtInRoleIds = (database: string): AccountId[] =>
  [...DATABASE_ROLES.keys(), ...(database === 'admin' ? ADMIN_ROLES.keys() : [])].map((name) =>
    accountId(database, name),
  );
