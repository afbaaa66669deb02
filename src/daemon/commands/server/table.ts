import { buildInfo } from './build-info.js';
import { configureFailPoint } from './configure-fail-point.js';
import { getParameter } from './get-parameter.js';
import { hello } from './hello.js';
import { ping } from './ping.js';
import { replSetGetConfig, replSetGetStatus } from './replica-set.js';

export const SERVER_COMMANDS = {
  buildInfo,
  buildinfo: buildInfo,
  configureFailPoint,
  getParameter,
  hello,
  isMaster: hello,
  ismaster: hello,
  ping,
  replSetGetConfig,
  replSetGetStatus,
};
