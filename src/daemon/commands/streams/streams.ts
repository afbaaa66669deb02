import { Doc } from '../../../engine/base/bson/document.js';
import { dateAt, integer } from '../../../engine/base/bson/value.js';
import { CommandError } from '../../../engine/base/errors.js';
import { describePartition } from '../../../engine/base/keys/partition.js';
import { toTimestamp } from '../../../engine/base/time/cluster-time.js';
import type { StreamReport } from '../../../engine/services/streams/report.js';
import { onCluster } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';

/** As MongoDB allows. */
const APP_NAME_LENGTH_MAX = 128;

export const streamDocument = (report: StreamReport): Doc =>
  Doc.from({
    id: report.id,
    node: report.node,
    scope: report.scope,
    consumer: report.consumer ?? null,
    partition: report.partition ? describePartition(report.partition) : null,
    client: report.client.address ?? null,
    appName: report.client.appName?.slice(0, APP_NAME_LENGTH_MAX) ?? null,
    openedAt: dateAt(report.openedMs),
    state: report.state,
    events: integer(report.eventCount),
    position: toTimestamp(report.position),
    lagMs: integer(report.lagMs),
    headroomMs: integer(report.headroomMs),
  });

export const teselaStreams: WireCommand = {
  privileges: onCluster('inprog'),
  adminOnly: true,
  async run({ fields, gateway, operation }) {
    fields.finish();
    const { streams, total, unreachable } = await operation.wait(gateway.streams.list());
    return { streams: streams.map(streamDocument), total, unreachable };
  },
};

export const teselaKillStream: WireCommand = {
  privileges: onCluster('killop'),
  adminOnly: true,
  async run({ fields, argument: id, gateway, operation }) {
    fields.finish();
    if (typeof id !== 'string') throw new CommandError('TypeMismatch', "teselaKillStream takes a stream's id");
    if (await operation.wait(gateway.streams.kill(id))) return {};
    throw new CommandError('NoSuchKey', `No node has an open stream ${JSON.stringify(id)}`);
  },
};
