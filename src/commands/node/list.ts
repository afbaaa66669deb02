import type { NodeInfo } from '../../cli/admin/admin.js';
import { NODE_COLUMNS } from '../../cli/admin/columns.js';
import { ClientCommand } from '../../cli/client-command.js';

export default class NodeList extends ClientCommand {
  static override summary = "List the cluster's nodes.";
  static override description =
    `Each row has the address at which a node serves clients, and its state: live (joined and caught up), joining, leaving or down. It also says how many ranges the node leads, and how many it holds a replica of.

The etcd column is "voter" if the node counts towards the majority that commits writes, "learner" if it is about to, and otherwise "none". The version is that of Tesela at the node's last start, and the zone is its --zone.`;
  static override examples = ['<%= config.bin %> node list', '<%= config.bin %> node list --json'];

  async run(): Promise<{ nodes: NodeInfo[] }> {
    const { flags } = await this.parse(NodeList);
    const admin = await this.admin(flags.uri);
    const { nodes } = await admin.status();
    await this.table(nodes, NODE_COLUMNS);
    return { nodes };
  }
}
