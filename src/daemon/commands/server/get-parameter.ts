import { Doc } from '../../../engine/base/bson/document.js';
import { CommandError } from '../../../engine/base/errors.js';
import { SNAPSHOT_WINDOW_MS, TRANSACTION_LIFETIME_MS } from '../../../engine/base/limits.js';
import { onCluster } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';

export const getParameter: WireCommand = {
  privileges: onCluster('getParameter'),
  adminOnly: true,
  run({ fields, argument, gateway }) {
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
