import { NODE_COLUMNS } from '../cli/admin/columns.js';
import { formatFacts, formatOverview, toStatusResult } from '../cli/admin/status.js';
import { ClientCommand } from '../cli/base-command.js';

export default class Status extends ClientCommand {
  static override summary = "Show the cluster's health, nodes, history window and disk.";
  static override description =
    'The cluster is healthy when no node is down, and degraded otherwise. Disk use and streams are those of the node that answered.';
  static override examples = ['<%= config.bin %> status', '<%= config.bin %> status --json'];

  async run(): Promise<object> {
    const { flags } = await this.parse(Status);
    const admin = await this.admin(flags.uri);
    const status = await admin.status();
    if (process.stdout.isTTY) {
      this.log(`${formatOverview(status)}\n`);
      this.table(status.nodes, NODE_COLUMNS);
    } else {
      this.log(formatFacts(status));
    }
    return toStatusResult(status);
  }
}
