import { findNode } from '../../cli/admin/admin.js';
import { ClientCommand } from '../../cli/client-command.js';
import { requiredArg } from '../../cli/input/flags.js';
import { printable } from '../../cli/output/terminal.js';

export default class NodeRemove extends ClientCommand {
  static override summary = 'Take a node out of the cluster for good.';
  static override description =
    "A live node first moves its ranges and history to the others, which takes as long as copying them. One that is down is refused if no live node has a copy of something that it holds. When the command ends, the nodes that are up no longer trust the removed node's key. To replace a dead node, remove it and then invite another.";
  static override examples = ['<%= config.bin %> node remove n3'];
  static override args = {
    node: requiredArg('Its id or address, from `node list`.'),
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
