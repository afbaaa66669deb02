import { Flags } from '@oclif/core';
import type { RangeInfo } from '../../cli/admin/ranges.js';
import { collectionArg } from '../../cli/input/namespace.js';
import { keyFlag, RangeCommand } from '../../cli/range-command.js';

export default class RangeTransfer extends RangeCommand {
  static override summary = 'Move the leadership of a range to another node.';
  static override description =
    'Writes and streams carry on. No data moves if the node already holds a replica of the range; otherwise it gets one first. Naming the present leader changes nothing, and succeeds.';
  static override examples = [
    '<%= config.bin %> range transfer shop.orders',
    '<%= config.bin %> range transfer shop.orders --at 5000 --to n2',
  ];
  static override args = { namespace: collectionArg({ required: true }) };
  static override flags = {
    at: keyFlag({ summary: "An _id in the range, in Extended JSON. Without it, the collection's first range." }),
    to: Flags.string({
      summary: 'Id or address of the new leader. Without it, the other replica that leads the fewest ranges.',
      helpValue: 'NODE',
    }),
  };

  async run(): Promise<{ ranges: RangeInfo[] }> {
    const { args, flags } = await this.parse(RangeTransfer);
    const ranges = await this.rangesOf(flags.uri, args.namespace);
    return this.report(await ranges.transfer(flags.at, flags.to));
  }
}
