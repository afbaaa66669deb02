import { CommandError } from '../../../engine/base/errors.js';
import { describeTime, fromTimestamp } from '../../../engine/base/time/cluster-time.js';
import { isApplied } from '../../../engine/storage/journal/record.js';
import { onCluster } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';

/** Tools send it to move the cluster's time, and so the tokens of idle streams. Nothing could read the note back. */
export const appendOplogNote: WireCommand = {
  privileges: onCluster('appendOplogNote'),
  adminOnly: true,
  async run(request) {
    const { fields, core, operation } = request;
    if (!fields.document('data')) throw new CommandError('NoSuchKey', 'Missing expected field "data"');
    const timeMax = fields.timestamp('maxClusterTime');
    fields.finish();
    if (timeMax && fromTimestamp(timeMax) <= core.replica.time) {
      const present = describeTime(core.replica.time);
      throw new CommandError('StaleClusterTime', `maxClusterTime is not after the cluster's time, ${present}`);
    }
    const verdict = await operation.wait(core.writer.control({ kind: 'configure', settings: {} }));
    if (isApplied(verdict)) request.operationTime = verdict;
    return {};
  },
};
