import { collStats } from './coll-stats.js';
import { currentOp, killOp } from './current-op.js';
import { dataSize } from './data-size.js';
import { dbHash } from './db-hash.js';
import { getCmdLineOpts } from './get-cmd-line-opts.js';
import { getLog } from './get-log.js';
import { hostInfo } from './host-info.js';
import { serverStatus } from './server-status.js';
import { top } from './top.js';

export const DIAGNOSTIC_COMMANDS = {
  collStats,
  collstats: collStats,
  currentOp,
  dataSize,
  datasize: dataSize,
  dbHash,
  dbhash: dbHash,
  getCmdLineOpts,
  getLog,
  hostInfo,
  killOp,
  serverStatus,
  top,
};
