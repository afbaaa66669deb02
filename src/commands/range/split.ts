import type { RangeInfo } from '../../cli/admin/ranges.js';
import { collectionArg } from '../../cli/input/namespace.js';
import { keyFlag, RangeCommand } from '../../cli/range-command.js';

export default class RangeSplit extends RangeCommand {
  static override summary = 'Split a range in two.';
  static override description =
    "Without --at, splits the collection's largest range at its middle document. No data moves, and writes and streams carry on.";
  static override examples = [
    '<%= config.bin %> range split shop.orders',
    '<%= config.bin %> range split shop.orders --at 5000',
    `<%= config.bin %> range split shop.orders --at '{"$oid": "65f1c0de0000000000000000"}'`,
  ];
  static override args = { namespace: collectionArg({ required: true }) };
  static override flags = { at: keyFlag({ summary: 'The _id at which the second range begins, in Extended JSON.' }) };

  async run(): Promise<{ ranges: RangeInfo[] }> {
    const { args, flags } = await this.parse(RangeSplit);
    const ranges = await this.rangesOf(flags.uri, args.namespace);
    return this.report(await (flags.at ? ranges.splitAt(flags.at) : ranges.splitLargest()));
  }
}
