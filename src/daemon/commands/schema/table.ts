import { applyOps } from './apply-ops.js';
import { collMod } from './coll-mod.js';
import { create } from './create.js';
import { createIndexes } from './create-indexes.js';
import { dbStats } from './db-stats.js';
import { drop } from './drop.js';
import { dropDatabase } from './drop-database.js';
import { dropIndexes } from './drop-indexes.js';
import { listCollections } from './list-collections.js';
import { listDatabases } from './list-databases.js';
import { listIndexes } from './list-indexes.js';
import { renameCollection } from './rename-collection.js';

export const SCHEMA_COMMANDS = {
  applyOps,
  collMod,
  create,
  createIndexes,
  dbStats,
  dbstats: dbStats,
  drop,
  dropDatabase,
  dropIndexes,
  listCollections,
  listDatabases,
  listIndexes,
  renameCollection,
};
