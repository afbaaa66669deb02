import { mkdirSync, readdirSync, rmSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Binary, Timestamp } from 'mongodb';
import { type Lock, lockFile } from '../../daemon/system/lock-file.js';
import { describeFault } from '../../engine/base/faults.js';
import { syncDirectory } from '../../engine/base/files.js';
import { type BackupFile, isNodeFolder, writeFiles } from '../../engine/services/backup/files.js';
import { Admin } from '../admin/admin.js';
import { timestampJson } from '../admin/streams.js';
import { unreachable } from '../client/connection.js';
import { unlessAborted } from '../client/deadline.js';
import { FIRST_CONTACT_RETRY_MS, Hosts } from '../client/hosts.js';
import { Failure, isUnavailable, SERVER_CODE, serverCodeOf } from '../failure.js';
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
  readonly files: BackupFile[];
}

function removeFiles(directory: string): void {
  for (const name of readdirSync(directory).filter(isNodeFolder)) rmSync(join(directory, name), { recursive: true });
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

/** Only the choice of a node is raced. Backups begun through two at once would each find the other in the way. */
async function chooseNode(hosts: Hosts, uri: string): Promise<Admin> {
  try {
    return await hosts.first(FIRST_CONTACT_RETRY_MS, async ({ client }) => {
      const node = new Admin(client);
      await node.run({ ping: 1 });
      return node;
    });
  } catch (error) {
    throw isUnavailable(error) ? unreachable(uri, error as Error) : error;
  }
}

/** Nodes lend their files to one backup at a time, so this waits its turn. */
async function borrow(node: Admin, { interruption, note }: BackupSettings): Promise<Loan> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await unlessAborted(node.run<Loan>({ teselaBackup: 1 }), interruption);
    } catch (error) {
      const code = serverCodeOf(error);
      if (code === SERVER_CODE.HostUnreachable) {
        throw new Failure('unreachable', (error as Error).message, 'A backup needs them all. See `tesela status`.');
      }
      if (code !== SERVER_CODE.ConflictingOperationInProgress) throw error;
      if (attempt === 1) note('Waiting for the node, which is busy with another backup.');
      await unlessAborted(sleep(BUSY_RETRY_MS), interruption);
    }
  }
}

async function copy(hosts: Hosts, settings: BackupSettings): Promise<Manifest> {
  const { directory, interruption } = settings;
  const node = await chooseNode(hosts, settings.uri);
  const loan = await borrow(node, settings);
  const { position, version, dataFormat, clusterId, time } = loan;
  const read = async ({ path }: BackupFile, start: number): Promise<Buffer> => {
    const reading = node.run<{ piece: Binary }>({ teselaBackupRead: 1, position, path, start });
    return (await unlessAborted(reading, interruption)).piece.value() as Buffer;
  };
  const files = await sumWhile({ verb: 'Backing up', files: loan.files, read, interruption }, (summed) =>
    writeFiles(directory, loan.files, summed),
  );
  return { version, dataFormat, clusterId, time: timestampJson(time), files };
}

/** Copies a cluster's files as of one commit, while it goes on serving. A failure leaves the directory empty. */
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
    const fault = describeFault(error);
    if (fault) throw new Failure('failed', `Cannot write the backup to ${directory}: ${fault}.`, 'Nothing was kept.');
    if (error instanceof Failure || !isUnavailable(error)) throw error;
    throw new Failure('unreachable', `Lost a node during the backup: ${(error as Error).message}`, 'Run it again.');
  } finally {
    rmSync(join(directory, INCOMPLETE_FILE), { force: true });
    lock.close();
    await hosts.close();
  }
}
