import { Doc, type Fields } from '../../../engine/base/bson/document.js';
import { Binary, dateAt, integer, Timestamp } from '../../../engine/base/bson/value.js';
import { CommandError } from '../../../engine/base/errors.js';
import { type ClusterTime, fromTimestamp, toTimestamp } from '../../../engine/base/time/cluster-time.js';
import { QueryCursor } from '../../../engine/execution/reads/cursor.js';
import { incrementAfter } from '../../../engine/services/backup/increment.js';
import { onCluster } from '../../access/privileges.js';
import { DIRECTORY_FORMAT } from '../../data-directory.js';
import { openCursor } from '../../requests/reading.js';
import type { Request, WireCommand } from '../../requests/request.js';

/** A node's WAL grows while it holds a backup, so a client that has hung does not keep one. */
const BACKUP_IDLE_MS_MAX = 120_000;
/** Enough for most increments to need no `getMore`. */
const FIRST_PIECES = 4;

/** Holds a backup with every write acknowledged so far, for as long as this connection is open. */
export const teselaBackup: WireCommand = {
  privileges: onCluster('teselaBackup'),
  adminOnly: true,
  async run(request) {
    const { fields, engine, core, connection, operation } = request;
    fields.finish();
    await operation.wait(core.barrier());
    const { position, time, files } = await engine.backups.open({
      isDone: (idleMs) => connection.isClosed || idleMs > BACKUP_IDLE_MS_MAX,
    });
    return {
      position: integer(position),
      ...headingOf(request, time),
      files: files.map(({ path, bytes }) => Doc.from({ path, bytes: integer(bytes) })),
    };
  },
};

export const teselaBackupRead: WireCommand = {
  privileges: onCluster('teselaBackup'),
  adminOnly: true,
  async run(request) {
    const { fields, engine } = request;
    const position = fields.count('position') ?? fields.missing('position');
    const path = fields.string('path') ?? fields.missing('path');
    const start = fields.count('start') ?? fields.missing('start');
    fields.finish();
    const piece = await engine.backups.read(position, path, start);
    request.replyBytes = piece.length;
    return { piece: new Binary(0, piece) };
  },
};

/** Opens a cursor on the pieces of an increment: all that has happened since the backup of the given time. */
export const teselaBackupChanges: WireCommand = {
  privileges: onCluster('teselaBackup'),
  adminOnly: true,
  async run(request) {
    const { fields, core, operation } = request;
    fields.finish();
    const after = timeIn(request);
    await operation.wait(core.barrier());
    const { time, pieces } = incrementAfter(core, after, operation);
    const heading = headingOf(request, time);
    async function* batches() {
      for await (const piece of pieces) yield [Doc.from({ piece: new Binary(0, piece) })];
    }
    const cursor = new QueryCursor(batches(), operation);
    const options = { batchSize: FIRST_PIECES, idleMsMax: BACKUP_IDLE_MS_MAX };
    return { ...(await openCursor(request, 'admin.$cmd.teselaBackupChanges', cursor, options)), ...heading };
  },
};

/** Tells the cluster that a backup of the given time is on disk, which only its client can know. */
export const teselaBackupDone: WireCommand = {
  privileges: onCluster('teselaBackup'),
  adminOnly: true,
  async run(request) {
    const { fields, core, operation } = request;
    fields.finish();
    const through = Math.min(timeIn(request), core.replica.time);
    await operation.wait(core.writer.control({ kind: 'backupDone', through }));
    return {};
  },
};

function timeIn({ name, argument }: Request): ClusterTime {
  if (argument instanceof Timestamp) return fromTimestamp(argument);
  throw new CommandError('TypeMismatch', `${name} takes the time of a backup, as a timestamp`);
}

const headingOf = ({ core, gateway }: Request, time: ClusterTime): Fields => ({
  time: toTimestamp(time),
  wallTime: dateAt(core.clock.wallMs()),
  clusterId: core.state.head.clusterId,
  version: gateway.options.version,
  dataFormat: DIRECTORY_FORMAT,
});
