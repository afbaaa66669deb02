import { Doc } from '../../../engine/base/bson/document.js';
import { Binary, integer } from '../../../engine/base/bson/value.js';
import { toTimestamp } from '../../../engine/base/time/cluster-time.js';
import { onCluster } from '../../access/privileges.js';
import { DIRECTORY_FORMAT } from '../../data-directory.js';
import type { WireCommand } from '../../requests/request.js';

/** A node's WAL grows while it holds a backup, so a client that has hung does not keep one. */
const BACKUP_IDLE_MS_MAX = 120_000;

/** Holds a backup with every write acknowledged so far, for as long as this connection is open. */
export const teselaBackup: WireCommand = {
  privileges: onCluster('teselaBackup'),
  adminOnly: true,
  async run({ fields, gateway, engine, core, connection, operation }) {
    fields.finish();
    await operation.wait(core.barrier());
    const { position, time, files } = await engine.backups.open({
      isDone: (idleMs) => connection.isClosed || idleMs > BACKUP_IDLE_MS_MAX,
    });
    return {
      position: integer(position),
      time: toTimestamp(time),
      clusterId: core.state.head.clusterId,
      version: gateway.options.version,
      dataFormat: DIRECTORY_FORMAT,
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
