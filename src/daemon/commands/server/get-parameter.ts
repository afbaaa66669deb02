import { Doc } from '../../../engine/base/bson/document.js';
import { CommandError, unsupported } from '../../../engine/base/errors.js';
import { SNAPSHOT_WINDOW_MS, TRANSACTION_LIFETIME_MS } from '../../../engine/base/limits.js';
import { onCluster } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';

export const getParameter: WireCommand = {
  privileges: onCluster('getParameter'),
  adminOnly: true,
  run({ fields, argument, gateway }) {
    // `mongodump` and `mongorestore` ask this before they touch users, and so stop before they have done half the job.
    if (fields.value('authSchemaVersion') !== undefined) {
      throw unsupported(
        "users and roles in a dump; leave out the option for them, or restore with --nsExclude 'admin.*'",
      );
    }
    const parameters = Object.entries({
      featureCompatibilityVersion: Doc.from({ version: '8.0' }),
      enableTestCommands: gateway.options.testCommands,
      transactionLifetimeLimitSeconds: TRANSACTION_LIFETIME_MS / 1000,
      minSnapshotHistoryWindowInSeconds: SNAPSHOT_WINDOW_MS / 1000,
    }).filter(([name]) => argument === '*' || fields.value(name) !== undefined);
    if (parameters.length === 0) throw new CommandError('InvalidOptions', 'no option found to get');
    return Object.fromEntries(parameters);
  },
};
