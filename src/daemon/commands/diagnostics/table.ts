import { collStats } from './coll-stats.js';
import { currentOp, killOp } from './current-op.js';
import { getCmdLineOpts } from './get-cmd-line-opts.js';
import { getLog } from './get-log.js';
import { hostInfo } from './host-info.js';
import { serverStatus } from './server-status.js';

export const DIAGNOSTIC_COMMANDS = {
  collStats,
  collstats: collStats,
  currentOp,
  getCmdLineOpts,
  getLog,
  hostInfo,
  killOp,
  serverStatus,
};
