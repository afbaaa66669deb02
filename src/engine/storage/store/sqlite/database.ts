import { closeSync, existsSync, openSync, readSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { checkFormat } from '../../../base/format.js';
import { enableCrossChecks } from './cross-check.js';

export type Database = Sqlite.Database;
export type Statement<Row = unknown> = Sqlite.Statement<unknown[], Row>;
export type TableName = 'documents' | 'entries';

export const STORE_FORMAT = 2;
export const STORE_FILE = 'store.sqlite';
export const WAL_FILE = `${STORE_FILE}-wal`;
export const SUMS_FILE = 'store.sums';
/** Superseded versions serve only the snapshots of this process, so this file is never synced, and never opened twice. */
const PAST_FILE = 'past.sqlite';
export const PAGE_BYTES = 8192;
/** Where SQLite's header has `user_version`. */
const FORMAT_AT = 60;

/** The table has a rowid, so that a search does not step over the key filters that it does not test. */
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

const pastSchemaOf = (table: TableName) => `
  CREATE TABLE past.old_${table} (space INTEGER, key TEXT, time INTEGER, until INTEGER, value ANY) STRICT;
  CREATE INDEX past.old_${table}_by_key ON old_${table} (space, key, until, time);
`;

/** Returns a function that gives the statement for a text, and prepares each text only once. */
export function statementCache(database: Database): <Row>(text: string) => Statement<Row> {
  const statements = new Map<string, Statement>();
  return <Row>(text: string) => {
    const statement = statements.get(text) ?? database.prepare(text);
    statements.set(text, statement);
    return statement as Statement<Row>;
  };
}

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
 * Opens the node's SQLite database, and begins a transaction. The journal is the durability, so the store is committed
 * only at checkpoints. A crash rolls it back to the last one, and the journal is applied again from there.
 */
export function openDatabase(directory: string, cacheBytes: number): Database {
  removePast(directory);
  return connect(directory, cacheBytes, (database) => {
    for (const schema of ['main', 'past']) {
      database.exec(`
        PRAGMA ${schema}.page_size = ${PAGE_BYTES};
        -- What a crash left is folded in before anything is written.
        PRAGMA ${schema}.wal_checkpoint(TRUNCATE);
        PRAGMA ${schema}.auto_vacuum = INCREMENTAL;
        PRAGMA ${schema}.journal_mode = WAL;
      `);
    }
    database.exec(`BEGIN; ${pastSchemaOf('documents')} ${pastSchemaOf('entries')}`);
    if (database.pragma('user_version', { simple: true }) === 0) database.exec(SCHEMA);
  });
}

/** Opens a further connection to a database that is open, and leaves it outside any transaction. */
export const joinDatabase = (directory: string, cacheBytes: number): Database =>
  connect(directory, cacheBytes, () => {});

/** Deletes the superseded versions. No connection may be open. */
export function removePast(directory: string): void {
  for (const suffix of ['', '-wal', '-shm']) rmSync(join(directory, PAST_FILE + suffix), { force: true });
}

function connect(directory: string, cacheBytes: number, setUp: (database: Database) => void): Database {
  // The connections take turns, so neither ever has reason to wait for a lock.
  const database = new Sqlite(join(directory, STORE_FILE), { timeout: 0 });
  const cacheKiB = Math.floor(cacheBytes / 1024);
  try {
    database.prepare('ATTACH ? AS past').run(join(directory, PAST_FILE));
    database.exec(`
      PRAGMA main.synchronous = FULL;
      PRAGMA past.synchronous = OFF;
      -- On macOS a plain fsync leaves the data in the drive's cache. Other systems ignore these two.
      PRAGMA fullfsync = ON;
      PRAGMA checkpoint_fullfsync = ON;
      -- The WAL is folded into the file only when the store says so, because the page sums must know.
      PRAGMA wal_autocheckpoint = 0;
      PRAGMA main.journal_size_limit = 0;
      PRAGMA past.journal_size_limit = 0;
      PRAGMA main.cache_size = -${Math.floor(0.75 * cacheKiB)};
      PRAGMA past.cache_size = -${Math.floor(0.25 * cacheKiB)};
    `);
    enableCrossChecks(database);
    setUp(database);
    return database;
  } catch (error) {
    database.close();
    throw error;
  }
}
