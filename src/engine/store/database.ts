import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { checkFormat } from '../format.js';

export type Database = Sqlite.Database;
export type Statement<Row = unknown> = Sqlite.Statement<unknown[], Row>;

const STORE_FORMAT = 1;
export const STORE_FILE = 'store.sqlite';

const SCHEMA = `
  CREATE TABLE state (kind TEXT, key ANY, value BLOB NOT NULL, UNIQUE (kind, key)) STRICT;
  CREATE TABLE ticks (elapsed INTEGER PRIMARY KEY, time INTEGER NOT NULL UNIQUE) STRICT;
  -- With a rowid, so that searching for a key never loads a large document.
  CREATE TABLE documents (space INTEGER, key TEXT, time INTEGER, value BLOB, UNIQUE (space, key)) STRICT;
  CREATE TABLE entries (space INTEGER, key TEXT, time INTEGER, value TEXT, PRIMARY KEY (space, key))
    STRICT, WITHOUT ROWID;
  CREATE TABLE blocks (
    namespace TEXT, through INTEGER, throughIndex INTEGER, operations INTEGER, segment INTEGER,
    start INTEGER, bytes INTEGER, imageStart INTEGER, imageBytes INTEGER,
    PRIMARY KEY (namespace, through, throughIndex)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX blocks_by_time ON blocks (through, throughIndex, operations);
  PRAGMA user_version = ${STORE_FORMAT};
`;

/**
 * Opens the node's SQLite database. The journal is the durability, so one transaction stays open across many
 * records; a crash rolls it back to the last checkpoint, and the journal is applied again from there.
 */
export function openDatabase(directory: string): Database {
  const path = join(directory, STORE_FILE);
  const database = new Sqlite(path);
  database.pragma('locking_mode = EXCLUSIVE');
  const format = database.pragma('user_version', { simple: true }) as number;
  if (format > STORE_FORMAT) database.close();
  checkFormat(path, format, STORE_FORMAT);
  database.exec(`
    PRAGMA page_size = 8192;
    PRAGMA auto_vacuum = INCREMENTAL;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA cache_size = -131072;
    PRAGMA journal_size_limit = 0;
    -- Superseded versions serve only snapshots of this process, so they live in an unlinked, unsynced file.
    ATTACH '' AS past;
    PRAGMA past.page_size = 8192;
    PRAGMA past.auto_vacuum = INCREMENTAL;
    PRAGMA past.journal_mode = MEMORY;
    PRAGMA past.cache_size = -32768;
    BEGIN;
  `);
  if (format === 0) database.exec(SCHEMA);
  return database;
}
