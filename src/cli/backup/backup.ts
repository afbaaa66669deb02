import { mkdirSync, readdirSync, rmSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Binary, Timestamp } from 'mongodb';
import { type Lock, lockFile } from '../../daemon/lock-file.js';
import { type SnapshotFile, writeSnapshot } from '../../engine/cluster/snapshot-files.js';
import { syncDirectory } from '../../engine/files.js';
import { HISTORY_DIRECTORY } from '../../engine/history/files.js';
import { STORE_FILE } from '../../engine/store/database.js';
import { Admin } from '../admin/admin.js';
import { timestampJson } from '../admin/streams.js';
import { unreachable } from '../connection.js';
import { unlessAborted } from '../deadline.js';
import { Failure, isUnavailable, SERVER_CODE, serverCodeOf } from '../failure.js';
import { FIRST_CONTACT_RETRY_MS, Hosts } from '../hosts.js';
import { MANIFEST_FILE, type Manifest, writeManifest } from './manifest.js';
import { sumWhile } from './summing.js';

/** Locked while a backup is written. One that is killed leaves it, and the next may then replace its files. */
const INCOMPLETE_FILE = 'backup.incomplete';
const BUSY_RETRY_MS = 500;

export interface BackupSettings {
  readonly uri: string;
  readonly directory: string;
  readonly interruption: AbortSignal;
  note(message: string): void;
}

interface Loan extends Omit<Manifest, 'time' | 'files'> {
  readonly position: number;
  readonly time: Timestamp;
  readonly files: SnapshotFile[];
}

function removeFiles(directory: string): void {
  for (const name of [STORE_FILE, HISTORY_DIRECTORY]) rmSync(join(directory, name), { recursive: true, force: true });
}

function claim(directory: string): Lock {
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  const checkVacant = () => {
    const names = readdirSync(directory).filter((name) => name !== 'lost+found');
    if (!names.includes(MANIFEST_FILE) && (names.length === 0 || names.includes(INCOMPLETE_FILE))) return;
    const problem = names.includes(MANIFEST_FILE) ? 'holds a backup already' : 'is not empty';
    throw new Failure('failed', `${directory} ${problem}.`, 'Name a new or empty directory.');
  };
  checkVacant();
  const lock = lockFile(join(directory, INCOMPLETE_FILE));
  if (!lock) throw new Failure('failed', `Another backup is being written to ${directory}.`);
  // Another backup may have finished since the first look.
  checkVacant();
  removeFiles(directory);
  return lock;
}

/** A node lends one snapshot at a time, so this waits its turn. All of it must then come from that node. */
async function borrow(hosts: Hosts, { uri, interruption, note }: BackupSettings): Promise<{ node: Admin; loan: Loan }> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await hosts.first(FIRST_CONTACT_RETRY_MS, async ({ client }) => {
        const node = new Admin(client);
        return { node, loan: await node.run<Loan>({ teselaBackup: 1 }) };
      });
    } catch (error) {
      if (isUnavailable(error)) throw unreachable(uri, error as Error);
      if (serverCodeOf(error) !== SERVER_CODE.ConflictingOperationInProgress) throw error;
      if (attempt === 1) note('Waiting for the node, which is busy with another backup or with a node that joins.');
      await unlessAborted(sleep(BUSY_RETRY_MS), interruption);
    }
  }
}

async function copy(hosts: Hosts, settings: BackupSettings): Promise<Manifest> {
  const { directory, interruption } = settings;
  const { node, loan } = await borrow(hosts, settings);
  const { position, version, dataFormat, clusterId, time } = loan;
  const read = async ({ path }: SnapshotFile, start: number): Promise<Buffer> => {
    const reading = node.run<{ piece: Binary }>({ teselaBackupRead: 1, position, path, start });
    return (await unlessAborted(reading, interruption)).piece.value() as Buffer;
  };
  const files = await sumWhile({ verb: 'Backing up', files: loan.files, read, interruption }, (summed) =>
    writeSnapshot(directory, loan.files, summed),
  );
  return { version, dataFormat, clusterId, time: timestampJson(time), files };
}

/** Copies one node's files as of one commit, while it goes on serving. A failure leaves the directory empty. */
export async function backUp(settings: BackupSettings): Promise<Manifest> {
  const { uri, directory, interruption } = settings;
  const lock = claim(directory);
  const hosts = new Hosts(uri, interruption);
  try {
    const manifest = await copy(hosts, settings);
    writeManifest(directory, manifest);
    syncDirectory(dirname(resolve(directory)));
    return manifest;
  } catch (error) {
    rmSync(join(directory, MANIFEST_FILE), { force: true });
    removeFiles(directory);
    if (error instanceof Failure || !isUnavailable(error)) throw error;
    throw new Failure('unreachable', `Lost the node during the backup: ${(error as Error).message}`, 'Run it again.');
  } finally {
    rmSync(join(directory, INCOMPLETE_FILE), { force: true });
    lock.close();
    await hosts.close();
  }
}
