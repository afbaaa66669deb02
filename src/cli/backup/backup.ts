import { existsSync, mkdirSync, readdirSync, rmSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { Timestamp } from 'mongodb';
import { DIRECTORY_FORMAT } from '../../daemon/data-directory.js';
import { type Lock, lockFile } from '../../daemon/system/lock-file.js';
import { describeFault } from '../../engine/base/faults.js';
import { syncDirectory } from '../../engine/base/files.js';
import { isNodeFolder } from '../../engine/services/backup/files.js';
import { Admin } from '../admin/admin.js';
import { unreachable } from '../client/connection.js';
import { unlessAborted } from '../client/deadline.js';
import { FIRST_CONTACT_RETRY_MS, Hosts } from '../client/hosts.js';
import { Failure, isUnavailable, SERVER_CODE, serverCodeOf } from '../failure.js';
import { formatTime } from '../units.js';
import { type Copying, copyBase } from './base.js';
import { copyIncrement } from './increment.js';
import { MANIFEST_FILE, type Manifest, readManifest, writeManifest } from './manifest.js';
import { folderOfPart, readPart } from './parts.js';

/** It is locked while a backup is written. A killed backup leaves it behind, which lets the next replace its files. */
const INCOMPLETE_FILE = 'backup.incomplete';

export interface BackupSettings {
  readonly uri: string;
  readonly directory: string;
  readonly interruption: AbortSignal;
  note(message: string): void;
}

/**
 * Backs up a cluster as of one commit, while it goes on serving. Into a directory that holds a backup, it adds a part.
 * A failure leaves the directory as it was.
 */
export async function backUp({ uri, directory, interruption, note }: BackupSettings): Promise<Manifest> {
  const lock = claim(directory);
  const hosts = new Hosts(uri, interruption);
  try {
    const first = existsSync(join(directory, MANIFEST_FILE)) ? await readManifest(directory) : undefined;
    const copying = { node: await chooseNode(hosts, uri), folder: directory, interruption, note };
    const manifest = await (first ? addPart(copying, first) : writeFirst(copying));
    await report(copying, manifest);
    return manifest;
  } catch (error) {
    throw explain(error, directory);
  } finally {
    if (!existsSync(join(directory, MANIFEST_FILE))) removeBase(directory);
    rmSync(join(directory, INCOMPLETE_FILE), { force: true });
    lock.close();
    await hosts.close();
  }
}

async function writeFirst(copying: Copying): Promise<Manifest> {
  const { folder } = copying;
  removeBase(folder);
  const manifest = await copyBase(copying);
  writeManifest(folder, manifest);
  syncDirectory(dirname(resolve(folder)));
  return manifest;
}

async function addPart(copying: Copying, first: Manifest): Promise<Manifest> {
  const { node, folder: directory, interruption } = copying;
  const { clusterId } = await unlessAborted(node.history(), interruption);
  if (clusterId !== first.clusterId) {
    throw new Failure(
      'failed',
      `${directory} holds a backup of the cluster ${first.clusterId}, and this is ${clusterId}.`,
      'Name a new directory. A cluster has a new id after a restore or a recovery, too.',
    );
  }
  const number = (first.laterParts ?? 0) + 1;
  const folder = folderOfPart(directory, number);
  let manifest: Manifest;
  try {
    manifest = await copyPart({ ...copying, folder }, directory, number - 1);
    writeManifest(folder, manifest);
    for (const parent of [dirname(folder), directory]) syncDirectory(parent);
  } catch (error) {
    rmSync(folder, { recursive: true, force: true });
    throw error;
  }
  writeManifest(directory, { ...first, laterParts: number });
  return manifest;
}

/** An increment if the previous part can be continued, and otherwise a new base. */
async function copyPart(copying: Copying, directory: string, previousNumber: number): Promise<Manifest> {
  const newBase = (reason: string) => {
    copying.note(`${reason}, so this backup takes a new base. The earlier ones stay.`);
    makeEmpty(copying.folder);
    return copyBase(copying);
  };
  const previous = await readPart(directory, previousNumber).catch((error) => {
    if (error instanceof Failure) return undefined;
    throw error;
  });
  if (!previous) return newBase('The last backup is damaged');
  if (previous.manifest.dataFormat < DIRECTORY_FORMAT) return newBase('The last backup is of an earlier release');
  try {
    makeEmpty(copying.folder);
    return await copyIncrement(copying, previous.manifest);
  } catch (error) {
    if (serverCodeOf(error) !== SERVER_CODE.ChangeStreamHistoryLost) throw error;
    return newBase(`History has a gap since the backup of ${formatTime(previous.manifest.time.$timestamp.t)}`);
  }
}

/** For the cluster's metric. The backup is whole whether or not this gets through. */
async function report({ node, interruption, note }: Copying, { time }: Manifest): Promise<void> {
  try {
    await unlessAborted(node.run({ teselaBackupDone: new Timestamp(time.$timestamp) }), interruption);
  } catch (error) {
    note(`The backup is whole, but the cluster could not be told of it: ${(error as Error).message}`);
  }
}

function makeEmpty(folder: string): void {
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true, mode: 0o700 });
}

function removeBase(directory: string): void {
  for (const name of readdirSync(directory).filter(isNodeFolder)) rmSync(join(directory, name), { recursive: true });
}

function claim(directory: string): Lock {
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  const names = readdirSync(directory).filter((name) => name !== 'lost+found');
  if (names.length > 0 && !names.includes(MANIFEST_FILE) && !names.includes(INCOMPLETE_FILE)) {
    throw new Failure('failed', `${directory} is not empty, and holds no backup.`, 'Name a new or empty directory.');
  }
  const lock = lockFile(join(directory, INCOMPLETE_FILE));
  if (!lock) throw new Failure('failed', `Another backup is being written to ${directory}.`);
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

function explain(error: unknown, directory: string): unknown {
  if (error instanceof Failure) return error;
  const { message } = error as Error;
  const fault = describeFault(error);
  if (fault) return new Failure('failed', `Cannot write the backup to ${directory}: ${fault}.`, 'Nothing was added.');
  if (serverCodeOf(error) === SERVER_CODE.HostUnreachable) {
    return new Failure(
      'unreachable',
      message,
      'A backup needs a live replica of every range and of all history. See `tesela status`.',
    );
  }
  return isUnavailable(error)
    ? new Failure('unreachable', `Lost a node during the backup: ${message}`, 'Run it again.')
    : error;
}
