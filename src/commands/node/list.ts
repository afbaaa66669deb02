import type { NodeInfo } from '../../cli/admin/admin.js';
import { NODE_COLUMNS } from '../../cli/admin/columns.js';
import { ClientCommand } from '../../cli/client-command.js';

export default class NodeList extends ClientCommand {
  static override summary = "List the cluster's nodes.";
  static override description =
    "Shows the address at which each node serves clients, how many ranges it leads, and its state: live (joined and caught up), joining, leaving or down. The etcd column says whether it is a voter, a learner that is about to be one, or runs none of the members. The version is that of Tesela at the node's last start, and the zone is its --zone.";
  static override examples = ['<%= config.bin %> node list', '<%= config.bin %> node list --json'];

  async run(): Promise<{ nodes: NodeInfo[] }> {
    const { flags } = await this.parse(NodeList);
    const admin = await this.admin(flags.uri);
    const { nodes } = await admin.status();
    await this.table(nodes, NODE_COLUMNS);
    return { nodes };
  }
}
