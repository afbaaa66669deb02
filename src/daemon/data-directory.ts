import {
  chmodSync,
  existsSync,
  lchownSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
} from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { Damage } from '../engine/base/faults.js';
import { syncDirectory } from '../engine/base/files.js';
import { checkFormat } from '../engine/base/format.js';
import { hasState } from '../engine/cluster/catch-up.js';
import { type Lock, lockFile } from './system/lock-file.js';
import { replaceFile } from './system/replace-file.js';

/** Rises with any stored format inside the directory, so that an older release stops here, before it touches one. */
export const DIRECTORY_FORMAT = 2;

export const STATE_DIRECTORY = 'state';
export const LOCK_FILE = 'lock';
const FORMAT_FILE = 'format.json';
/** Where a restore writes the state. While it is there, no node takes the directory for a new one. */
const RESTORING = 'restoring';
/** What a directory may hold, apart from empty folders, and still have no data. */
const INCIDENTAL_NAMES = [FORMAT_FILE, LOCK_FILE, 'lost+found', RESTORING];
const OWN_NAMES = /^(cluster|etcd|format\.json|journal(\.newest)?|lock|owner\.uri|state)$/;

/** A node's directory, held against every other daemon until `release`. */
export class DataDirectory {
  readonly path: string;
  readonly statePath: string;
  readonly journalPath: string;
  readonly #lock: Lock;

  constructor(path: string, purpose: 'run' | 'restore' = 'run') {
    this.path = resolve(path);
    this.statePath = join(this.path, STATE_DIRECTORY);
    this.journalPath = join(this.path, 'journal');
    checkDirectoryFormat(this.path);
    if (purpose === 'run' && existsSync(join(this.path, RESTORING))) {
      throw new Error(
        `A restore to ${this.path} has not finished. Run \`tesela restore\` or \`recover\` again, or empty the directory.`,
      );
    }
    // Large sorts and sets of keys go to SQLite's temporary files, which belong on the data's disk: the system's
    // temporary one may be small, or in memory. SQLite reads this once, when the lock below first opens a database.
    process.env.SQLITE_TMPDIR ||= this.path;
    const lock = this.#writing(() => {
      const outermost = mkdirSync(this.path, { recursive: true, mode: 0o700 });
      for (let made = this.path; outermost && made.startsWith(outermost); made = dirname(made)) {
        syncDirectory(dirname(made));
      }
      return lockFile(join(this.path, LOCK_FILE));
    });
    if (!lock) {
      throw new Error(
        `The data directory ${this.path} is in use by another Tesela node. Stop that node, or choose another directory with --data-dir.`,
      );
    }
    this.#lock = lock;
    this.#writing(() => {
      for (const inner of [this.statePath, this.journalPath]) mkdirSync(inner, { recursive: true, mode: 0o700 });
      makePrivate(this.path);
      const formatPath = join(this.path, FORMAT_FILE);
      // Left alone if it is right, so that a node starts on a full disk.
      if (existsSync(formatPath) && readFormat(formatPath) === DIRECTORY_FORMAT) syncDirectory(this.path);
      else replaceFile(formatPath, `${JSON.stringify({ format: DIRECTORY_FORMAT })}\n`);
    });
  }

  /** Gives a directory that has no data the state that `write` makes. Until that has succeeded, no node starts on it. */
  static async restore<Result>(path: string, write: (statePath: string) => Promise<Result>): Promise<Result> {
    checkVacant(path);
    const directory = new DataDirectory(path, 'restore');
    const staging = join(directory.path, RESTORING);
    const clearStaging = () => {
      for (const name of readdirSync(staging)) rmSync(join(staging, name), { recursive: true });
    };
    try {
      checkVacant(path);
      mkdirSync(staging, { recursive: true, mode: 0o700 });
      syncDirectory(directory.path);
      clearStaging();
      const result = await write(staging).catch((error) => {
        clearStaging();
        throw error;
      });
      renameSync(staging, directory.statePath);
      syncDirectory(directory.path);
      return result;
    } finally {
      directory.release();
      giveToOwner(directory.path);
    }
  }

  get journalBytes(): number {
    const sizeOf = (name: string) => statSync(join(this.journalPath, name)).size;
    return existsSync(this.journalPath)
      ? readdirSync(this.journalPath).reduce((total, name) => total + sizeOf(name), 0)
      : 0;
  }

  /** A single node makes its store before its journal. Without this it would found a new cluster on the old records. */
  checkStoreIsThere(): void {
    if (!hasState(this.statePath) && this.journalBytes > 0) throw new Damage(`${this.statePath} has lost its store`);
  }

  release(): void {
    this.#lock.close();
  }

  #writing<Result>(work: () => Result): Result {
    try {
      return work();
    } catch (error) {
      // Only the system and SQLite speak of the directory. Any other failure has a cause of its own.
      if (!/^(E[A-Z]+|SQLITE_\w+)$/.test(String((error as NodeJS.ErrnoException).code))) throw error;
      throw new Error(
        `Cannot write to the data directory ${this.path} (${(error as Error).message}). Make it writable, or choose another with --data-dir.`,
      );
    }
  }
}

export function checkDirectoryFormat(path: string): void {
  const formatPath = join(path, FORMAT_FILE);
  if (existsSync(formatPath)) checkFormat(`The data directory ${path}`, readFormat(formatPath), DIRECTORY_FORMAT);
}

function checkVacant(path: string): void {
  const entries = existsSync(path) ? readdirSync(path, { withFileTypes: true }) : [];
  const isVacant = entries.every(
    (entry) =>
      INCIDENTAL_NAMES.includes(entry.name) ||
      (entry.isDirectory() && readdirSync(join(path, entry.name)).length === 0),
  );
  if (!isVacant) throw new Error(`${path} is not empty, and a restore replaces nothing. Name a new --data-dir.`);
}

/** It may have been made by hand, or copied. If it has other things in it too, only Tesela's are closed to others. */
function makePrivate(path: string): void {
  const names = readdirSync(path);
  const own = names.filter((name) => OWN_NAMES.test(name)).map((name) => join(path, name));
  for (const each of own.length === names.length ? [path, ...own] : own) {
    const { mode, uid } = statSync(each);
    if (mode & 0o077 && uid === process.getuid?.()) chmodSync(each, mode & 0o700);
  }
}

/**
 * A restore is often run by root, into the directory of a service that runs as another user. systemd would not put
 * that right, since it looks only at who owns the directory itself.
 */
function giveToOwner(path: string): void {
  const { uid, gid } = statSync(path);
  if (process.getuid?.() !== 0 || uid === 0) return;
  const give = (folder: string) => {
    for (const entry of readdirSync(folder, { withFileTypes: true })) {
      // What is inside comes first, so that the owner cannot change it meanwhile.
      if (entry.isDirectory()) give(join(folder, entry.name));
      if (entry.name !== 'lost+found') lchownSync(join(folder, entry.name), uid, gid);
    }
  };
  give(path);
}

function readFormat(path: string): number {
  try {
    const { format } = JSON.parse(readFileSync(path, 'utf8'));
    if (Number.isInteger(format)) return format;
    throw new Error('it names no format');
  } catch (error) {
    throw new Error(
      `Cannot read ${path} (${(error as Error).message}). Check that --data-dir names a Tesela data directory.`,
    );
  }
}
