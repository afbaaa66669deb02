import { appendOplogNote } from './append-oplog-note.js';
import { buildInfo } from './build-info.js';
import { configureFailPoint } from './configure-fail-point.js';
import { getDefaultRWConcern } from './default-concerns.js';
import { getParameter } from './get-parameter.js';
import { hello } from './hello.js';
import { ping } from './ping.js';
import { replSetGetConfig, replSetGetStatus } from './replica-set.js';
import { whatsmyuri } from './whats-my-uri.js';

export const SERVER_COMMANDS = {
  appendOplogNote,
  buildInfo,
  buildinfo: buildInfo,
  configureFailPoint,
  getDefaultRWConcern,
  getParameter,
  hello,
  isMaster: hello,
  ismaster: hello,
  ping,
  replSetGetConfig,
  replSetGetStatus,
  whatsmyuri,
};
