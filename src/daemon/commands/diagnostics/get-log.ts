import { integer } from '../../../engine/base/bson/value.js';
import { CommandError } from '../../../engine/base/errors.js';
import { onCluster } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';

const WARNING_LEVEL = 40;
/** MongoDB's letters, by the tens of pino's levels. */
const SEVERITIES = ['', 'D2', 'D1', 'I', 'W', 'E', 'F'];

/** In the form of MongoDB's log, which shells parse. */
function convert(line: string): string {
  const { level, time, msg, ...attr } = JSON.parse(line);
  return JSON.stringify({ t: { $date: time }, s: SEVERITIES[level / 10], c: '-', id: 0, ctx: 'tesela', msg, attr });
}

export const getLog: WireCommand = {
  privileges: onCluster('getLog'),
  adminOnly: true,
  run({ fields, argument, gateway }) {
    fields.finish();
    const { lines, startupLines, totalCount } = gateway.options.recentLog;
    if (argument === '*') return { names: ['global', 'startupWarnings'] };
    if (argument === 'global') return { totalLinesWritten: integer(totalCount), log: lines.map(convert) };
    if (argument !== 'startupWarnings')
      throw new CommandError('OperationFailed', "getLog takes 'global', 'startupWarnings' or '*'");
    const warnings = startupLines.filter((line) => JSON.parse(line).level >= WARNING_LEVEL);
    return { totalLinesWritten: warnings.length, log: warnings.map(convert) };
  },
};
