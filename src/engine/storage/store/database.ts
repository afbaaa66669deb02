import { closeSync, existsSync, openSync, readSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { checkFormat } from '../../base/format.js';
import { scaledToMemory } from '../../base/memory.js';

export type Database = Sqlite.Database;
export type Statement<Row = unknown> = Sqlite.Statement<unknown[], Row>;

export const STORE_FORMAT = 2;
export const STORE_FILE = 'store.sqlite';
export const WAL_FILE = `${STORE_FILE}-wal`;
export const SUMS_FILE = 'store.sums';
export const PAGE_BYTES = 8192;
/** Where SQLite's header has `user_version`. */
const FORMAT_AT = 60;

/** With a rowid, so that a search steps over no key filter that it does not test. */
export const BLOCKS_SCHEMA = `
  CREATE TABLE blocks (
    namespace TEXT, through INTEGER, throughIndex INTEGER, operations INTEGER, segment INTEGER,
    bytes INTEGER, imageBytes INTEGER, start INTEGER, length INTEGER, sum INTEGER,
    imageStart INTEGER, imageLength INTEGER, imageSum INTEGER, keyFilter BLOB
  ) STRICT;
  CREATE UNIQUE INDEX blocks_by_namespace ON blocks (namespace, through, throughIndex);
  CREATE INDEX blocks_by_time ON blocks (through, throughIndex, operations);
`;

const SCHEMA = `
  CREATE TABLE state (kind TEXT, key ANY, value BLOB NOT NULL, UNIQUE (kind, key)) STRICT;
  CREATE TABLE ticks (elapsed INTEGER PRIMARY KEY, time INTEGER NOT NULL UNIQUE) STRICT;
  -- With a rowid, so that searching for a key never loads a large document.
  CREATE TABLE documents (space INTEGER, key TEXT, time INTEGER, value BLOB, UNIQUE (space, key)) STRICT;
  CREATE TABLE entries (space INTEGER, key TEXT, time INTEGER, value TEXT, PRIMARY KEY (space, key))
    STRICT, WITHOUT ROWID;
  ${BLOCKS_SCHEMA}
  PRAGMA user_version = ${STORE_FORMAT};
`;

/** Reads the header itself, because SQLite writes even to open. */
export function checkStoreFormat(directory: string): void {
  const path = join(directory, STORE_FILE);
  if (!existsSync(path)) return;
  const [file, format] = [openSync(path, 'r'), Buffer.alloc(4)];
  try {
    readSync(file, format, 0, format.length, FORMAT_AT);
  } finally {
    closeSync(file);
  }
  checkFormat(path, format.readInt32BE(), STORE_FORMAT);
}

/**
 * Opens the node's SQLite database. The journal is the durability, so one transaction stays open across many
 * records; a crash rolls it back to the last checkpoint, and the journal is applied again from there.
 */
export function openDatabase(directory: string): Database {
  const database = new Sqlite(join(directory, STORE_FILE));
  try {
    configure(database);
    if (database.pragma('user_version', { simple: true }) === 0) database.exec(SCHEMA);
    return database;
  } catch (error) {
    database.close();
    throw error;
  }
}

function configure(database: Database): void {
  database.exec(`
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA page_size = ${PAGE_BYTES};
    PRAGMA synchronous = FULL;
    -- On macOS a plain fsync leaves the data in the drive's cache. Other systems ignore these two.
    PRAGMA fullfsync = ON;
    PRAGMA checkpoint_fullfsync = ON;
    -- What a crash left is folded in before anything is written, and from then on only when the store says so.
    PRAGMA wal_checkpoint(TRUNCATE);
    PRAGMA wal_autocheckpoint = 0;
    PRAGMA auto_vacuum = INCREMENTAL;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA cache_size = -${scaledToMemory(96 * 1024)};
    PRAGMA journal_size_limit = 0;
    -- Superseded versions serve only snapshots of this process, so they live in an unlinked, unsynced file.
    ATTACH '' AS past;
    PRAGMA past.page_size = 8192;
    PRAGMA past.auto_vacuum = INCREMENTAL;
    PRAGMA past.journal_mode = MEMORY;
    PRAGMA past.cache_size = -${scaledToMemory(32 * 1024)};
    BEGIN;
  `);
}
