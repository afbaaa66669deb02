import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { DIRECTORY_FORMAT } from '../../daemon/data-directory.js';
import { replaceFile } from '../../daemon/system/replace-file.js';
import { checkFormat } from '../../engine/base/format.js';
import { type BackupFile, isBackupPath, nodesOf } from '../../engine/services/backup/files.js';
import { STORE_FILE } from '../../engine/storage/store/sqlite/database.js';
import type { TimestampJson } from '../ejson/timestamp.js';
import { Failure } from '../failure.js';
import { readTextFile } from '../input/text-file.js';
import { formatSize, formatTime } from '../units.js';

const BACKUP_FORMAT = 2;

/** Written last, so a directory without it holds no backup. */
export const MANIFEST_FILE = 'backup.json';

/** The one file of an increment. */
export const CHANGES_FILE = 'changes';

export interface SummedFile extends BackupFile {
  readonly sha256: string;
}

/** Describes one part of a backup, as `parts.ts` explains. */
export interface Manifest {
  /** The release of the node that the files came through, and their format. */
  readonly version: string;
  readonly dataFormat: number;
  readonly clusterId: string;
  /** The backup holds every commit up to this cluster time, and none after. */
  readonly time: TimestampJson;
  /** The node's clock at that moment. Format 1 does not have it. */
  readonly wallMs?: number;
  /** In an increment, the time of the part that it continues. */
  readonly after?: TimestampJson;
  readonly files: readonly SummedFile[];
  /** In a directory's first manifest, how many parts have been added to it. */
  readonly laterParts?: number;
}

export const isIncrement = ({ after }: Manifest): boolean => after !== undefined;

export const totalBytes = (files: readonly BackupFile[]): number => files.reduce((sum, { bytes }) => sum + bytes, 0);

export const damaged = (directory: string, problem: string): Failure =>
  new Failure('failed', `The backup in ${directory} is damaged: ${problem}.`, 'Use another backup.');

/** It covers the parsed content, so that a change of line ends or spacing does not count as damage. */
const checksumOf = (content: object): string => createHash('sha256').update(JSON.stringify(content)).digest('hex');

export function writeManifest(directory: string, manifest: Manifest): void {
  const content = { ...manifest, teselaBackup: BACKUP_FORMAT };
  const text = JSON.stringify({ ...content, sha256: checksumOf(content) }, null, 2);
  replaceFile(join(directory, MANIFEST_FILE), `${text}\n`);
}

function parseObject(text: string): Record<string, unknown> {
  try {
    return { ...JSON.parse(text) };
  } catch {
    return {};
  }
}

const isSummedFile = (file: Partial<SummedFile> | null): boolean =>
  typeof file?.path === 'string' && isBackupPath(file.path) && Number.isSafeInteger(file.bytes);

const listsIncrement = (files: Manifest['files']): boolean =>
  Array.isArray(files) && files.length === 1 && files[0]?.path === CHANGES_FILE && Number.isSafeInteger(files[0].bytes);

const listsBase = (files: Manifest['files']): boolean =>
  Array.isArray(files) &&
  files.every(isSummedFile) &&
  files.length > 0 &&
  nodesOf(files).every((node) => files.some(({ path }) => path === `${node}/${STORE_FILE}`)) &&
  new Set(files.map(({ path }) => path)).size === files.length;

export async function readManifest(directory: string): Promise<Manifest> {
  if (!existsSync(directory)) throw new Failure('failed', `There is no directory ${directory}.`);
  const text = await readTextFile(join(directory, MANIFEST_FILE));
  if (text === undefined) {
    const problem = `${directory} has no ${MANIFEST_FILE}: it is not a backup, or the backup was interrupted.`;
    throw new Failure('failed', problem, 'Name a directory that `tesela backup` finished.');
  }
  const { sha256, ...content } = parseObject(text);
  const what = `The backup in ${directory}`;
  if (typeof content.teselaBackup === 'number') checkFormat(what, content.teselaBackup, BACKUP_FORMAT);
  if (sha256 !== checksumOf(content)) throw damaged(directory, `${MANIFEST_FILE} does not match its checksum`);
  const manifest = content as unknown as Manifest;
  const listsFiles = isIncrement(manifest) ? listsIncrement : listsBase;
  if (!listsFiles(manifest.files) || !Number.isInteger(manifest.time?.$timestamp?.t)) {
    throw damaged(directory, `${MANIFEST_FILE} describes files that no backup has`);
  }
  checkFormat(what, manifest.dataFormat, DIRECTORY_FORMAT);
  return manifest;
}

/** For `--json`. */
export const toBackupResult = ({ clusterId, time, version, files, after }: Manifest) => ({
  clusterId,
  time,
  version,
  files: files.length,
  bytes: totalBytes(files),
  incremental: after !== undefined,
});

export const describeBackup = ({ clusterId, time, files }: Manifest): string =>
  `the cluster ${clusterId} as of ${formatTime(time.$timestamp.t)} (${formatSize(totalBytes(files))})`;
