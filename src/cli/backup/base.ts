import { setTimeout as sleep } from 'node:timers/promises';
import type { Binary, Timestamp } from 'mongodb';
import { type BackupFile, writeFiles } from '../../engine/services/backup/files.js';
import type { Admin } from '../admin/admin.js';
import { unlessAborted } from '../client/deadline.js';
import { timestampJson } from '../ejson/timestamp.js';
import { SERVER_CODE, serverCodeOf } from '../failure.js';
import type { Manifest } from './manifest.js';
import { sumWhile } from './summing.js';

const BUSY_RETRY_MS = 500;

/** What the copying of one part of a backup works with. */
export interface Copying {
  readonly node: Admin;
  readonly folder: string;
  readonly interruption: AbortSignal;
  note(message: string): void;
}

/** What a node says of a part that it is about to send. */
export interface PartReply extends Pick<Manifest, 'version' | 'dataFormat' | 'clusterId'> {
  readonly time: Timestamp;
  readonly wallTime: Date;
}

interface BaseReply extends PartReply {
  readonly position: number;
  readonly files: BackupFile[];
}

export const headingOf = ({ version, dataFormat, clusterId, time, wallTime }: PartReply): Omit<Manifest, 'files'> => ({
  version,
  dataFormat,
  clusterId,
  time: timestampJson(time),
  wallMs: wallTime.getTime(),
});

/** Copies the files of enough nodes to hold everything, as they were at one commit. */
export async function copyBase(copying: Copying): Promise<Manifest> {
  const { node, folder, interruption } = copying;
  const reply = await freezeFiles(copying);
  const read = async ({ path }: BackupFile, start: number): Promise<Buffer> => {
    const reading = node.run<{ piece: Binary }>({ teselaBackupRead: 1, position: reply.position, path, start });
    return (await unlessAborted(reading, interruption)).piece.value() as Buffer;
  };
  const files = await sumWhile({ verb: 'Backing up', files: reply.files, read, interruption }, (summed) =>
    writeFiles(folder, reply.files, summed),
  );
  return { ...headingOf(reply), files };
}

/** Nodes freeze their files for one backup at a time, so this waits its turn. */
async function freezeFiles({ node, interruption, note }: Copying): Promise<BaseReply> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await unlessAborted(node.run<BaseReply>({ teselaBackup: 1 }), interruption);
    } catch (error) {
      if (serverCodeOf(error) !== SERVER_CODE.ConflictingOperationInProgress) throw error;
      if (attempt === 1) note('Waiting for the node, which is busy with another backup.');
      await unlessAborted(sleep(BUSY_RETRY_MS), interruption);
    }
  }
}
