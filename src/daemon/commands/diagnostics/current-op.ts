import { Doc } from '../../../engine/base/bson/document.js';
import { formatValue } from '../../../engine/base/bson/format.js';
import { integer } from '../../../engine/base/bson/value.js';
import { CommandError } from '../../../engine/base/errors.js';
import { PLAIN_ENVIRONMENT } from '../../../engine/query/environment.js';
import { compileFilter } from '../../../engine/query/match/compile.js';
import { onCluster } from '../../access/privileges.js';
import { listOperations } from '../../reports/operations.js';
import type { WireCommand } from '../../requests/request.js';

/** The fields that no command shares are its filter. */
export const currentOp: WireCommand = {
  privileges: ({ fields }) => (fields.flag('$ownOps') ? [] : onCluster('inprog')()),
  adminOnly: true,
  async run(request) {
    const { fields } = request;
    const ofAllUsers = !fields.flag('$ownOps');
    fields.accept('$all');
    const matches = compileFilter(Doc.of(fields.rest()), PLAIN_ENVIRONMENT);
    const { operations, unreachable } = await listOperations(request, { ofAllUsers });
    return {
      inprog: operations.filter((each) => matches(each)),
      unreachable: unreachable.length > 0 ? unreachable : undefined,
    };
  },
};

export const killOp: WireCommand = {
  privileges: onCluster('killop'),
  adminOnly: true,
  async run({ fields, gateway, operation }) {
    const id = fields.value('op') ?? fields.missing('op');
    fields.finish();
    const [, node, number] = (typeof id === 'string' && /^(\w+):(\d{1,15})$/.exec(id)) || [];
    if (!node) {
      throw new CommandError('BadValue', `op must be an opid from currentOp, such as "n1:42", not ${formatValue(id)}`);
    }
    const wasRunning = await operation.wait(gateway.running.kill(node, Number(number)));
    if (wasRunning === undefined) throw new CommandError('ShardNotFound', `The node ${node} does not answer`);
    return { shard: node, shardid: integer(Number(number)), info: wasRunning ? 'attempting to kill op' : 'no such op' };
  },
};
