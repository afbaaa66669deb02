import { Args } from '@oclif/core';
import type { NodeInfo } from '../../cli/admin/admin.js';
import { NODE_COLUMNS } from '../../cli/admin/columns.js';
import { ClientCommand } from '../../cli/base-command.js';

export default class NodeRemove extends ClientCommand {
  static override summary = 'Take a node out of the cluster for good.';
  static override description =
    'The node hands its ranges to the others first. To replace a dead node, remove it and then invite another.';
  static override examples = ['<%= config.bin %> node remove n3'];
  static override args = {
    node: Args.string({ description: 'Its id or address, from `node list`.', required: true, ignoreStdin: true }),
  };

  async run(): Promise<{ removed: string; nodes: NodeInfo[] }> {
    const { args, flags } = await this.parse(NodeRemove);
    const admin = await this.admin(flags.uri);
    const { id, address } = await admin.node(args.node);
    const { nodes: before } = await admin.status();
    this.note(`Draining ${id} (${address}).`);
    await admin.removeNode(id);
    this.note(`Removed ${id}.`);
    const nodes = before.filter((node) => node.id !== id);
    this.table(nodes, NODE_COLUMNS);
    return { removed: id, nodes };
  }
}
