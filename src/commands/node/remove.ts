import { findNode } from '../../cli/admin/admin.js';
import { ClientCommand } from '../../cli/client-command.js';
import { requiredArg } from '../../cli/input/flags.js';
import { printable } from '../../cli/output/terminal.js';

export default class NodeRemove extends ClientCommand {
  static override summary = 'Take a node out of the cluster for good.';
  static override description =
    `A live node first hands its ranges and its history to the other nodes, which takes as long as copying them. A node that is down can be removed only if the live nodes have a copy of everything that it holds. When the command ends, the nodes that are up no longer trust the removed node's key.

To replace a dead node, remove it and then add another with \`tesela node invite\`.`;
  static override examples = ['<%= config.bin %> node remove n3'];
  static override args = {
    node: requiredArg("The node's id or address, as `tesela node list` shows it."),
  };

  async run(): Promise<{ removed: string; remaining: string[] }> {
    const { args, flags } = await this.parse(NodeRemove);
    const admin = await this.admin(flags.uri);
    // Asked beforehand, because the node that answers may be the one to go.
    const { nodes } = await admin.status();
    const { id, address } = findNode(nodes, args.node);
    this.note(`Draining ${id} (${address}).`);
    await admin.removeNode(id);
    const remaining = nodes.map((node) => node.id).filter((other) => other !== id);
    this.log(printable(`Removed ${id}. The cluster is now ${remaining.join(', ')}.`));
    return { removed: id, remaining };
  }
}
