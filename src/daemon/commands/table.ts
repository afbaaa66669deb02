import type { WireCommand } from '../requests/request.js';
import { teselaInvite, teselaRemoveNode } from './cluster/nodes.js';
import { getClusterParameter, setClusterParameter } from './cluster/parameters.js';
import { mergeChunks, moveRange, split, teselaRanges } from './cluster/ranges.js';
import { teselaRetentionPreview, teselaStatus } from './cluster/status.js';
import { aggregate } from './data/aggregate.js';
import { count } from './data/count.js';
import { deleteCommand } from './data/delete.js';
import { distinct } from './data/distinct.js';
import { explain } from './data/explain.js';
import { find } from './data/find.js';
import { findAndModify } from './data/find-and-modify.js';
import { getMore } from './data/get-more.js';
import { insert } from './data/insert.js';
import { killCursors } from './data/kill-cursors.js';
import { update } from './data/update.js';
import { collMod } from './schema/coll-mod.js';
import { create } from './schema/create.js';
import { createIndexes } from './schema/create-indexes.js';
import { dbStats } from './schema/db-stats.js';
import { drop } from './schema/drop.js';
import { dropDatabase } from './schema/drop-database.js';
import { dropIndexes } from './schema/drop-indexes.js';
import { listCollections } from './schema/list-collections.js';
import { listDatabases } from './schema/list-databases.js';
import { listIndexes } from './schema/list-indexes.js';
import { renameCollection } from './schema/rename-collection.js';
import { buildInfo } from './server/build-info.js';
import { configureFailPoint } from './server/configure-fail-point.js';
import { connectionStatus } from './server/connection-status.js';
import { getParameter } from './server/get-parameter.js';
import { hello } from './server/hello.js';
import { ping } from './server/ping.js';
import { abortTransaction } from './session/abort-transaction.js';
import { commitTransaction } from './session/commit-transaction.js';
import { endSessions, killAllSessions } from './session/end-sessions.js';

/** A Map, because the client picks the key and `constructor` is not a command. */
export const COMMANDS = new Map<string, WireCommand>(
  Object.entries({
    abortTransaction,
    aggregate,
    buildInfo,
    buildinfo: buildInfo,
    collMod,
    commitTransaction,
    configureFailPoint,
    connectionStatus,
    count,
    create,
    createIndexes,
    dbStats,
    dbstats: dbStats,
    delete: deleteCommand,
    distinct,
    drop,
    dropDatabase,
    dropIndexes,
    endSessions,
    explain,
    find,
    findAndModify,
    findandmodify: findAndModify,
    getClusterParameter,
    getMore,
    getParameter,
    hello,
    insert,
    isMaster: hello,
    ismaster: hello,
    killAllSessions,
    killCursors,
    killSessions: endSessions,
    listCollections,
    listDatabases,
    listIndexes,
    mergeChunks,
    moveRange,
    ping,
    renameCollection,
    setClusterParameter,
    split,
    teselaInvite,
    teselaRanges,
    teselaRemoveNode,
    teselaRetentionPreview,
    teselaStatus,
    update,
  }),
);
