import { Flags } from '@oclif/core';
import { listOperations, OPERATION_COLUMNS } from '../../cli/admin/operations.js';
import { ClientCommand } from '../../cli/client-command.js';
import { durationFlag } from '../../cli/input/flags.js';

export default class OpList extends ClientCommand {
  static override summary = 'List the commands that are running on every node, longest first.';
  static override description =
    "Each row has the command's query plan, and how many documents it has examined so far. The plan COLLSCAN means that it uses no index. With --json, each also has its shape, which is the command without its values.";
  static override examples = ['<%= config.bin %> op list', '<%= config.bin %> op list --longer-than 5s --json'];
  static override flags = {
    'longer-than': durationFlag({ summary: 'Show only the commands that have run for at least this long.' }),
    all: Flags.boolean({ summary: 'Also show the streams and tailing cursors that are waiting for changes.' }),
  };

  async run(): Promise<object> {
    const { flags } = await this.parse(OpList);
    const options = { includesWaiting: flags.all, runningMsMin: flags['longer-than'] };
    const { operations, unreachable } = await listOperations(await this.admin(flags.uri), options);
    await this.table(operations, OPERATION_COLUMNS);
    if (operations.length === 0 && process.stdout.isTTY) this.log('Nothing is running.');
    if (unreachable.length > 0)
      this.warn(`The commands of ${unreachable.join(', ')} are missing from this list, because no answer came.`);
    return { operations, unreachable };
  }
}
