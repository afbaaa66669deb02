import { Flags } from '@oclif/core';
import type { RangeInfo } from '../../cli/admin/ranges.js';
import { collectionArg } from '../../cli/input/namespace.js';
import { keyFlag, RangeCommand } from '../../cli/range-command.js';

export default class RangeMerge extends RangeCommand {
  static override summary = 'Join neighbouring ranges.';
  static override description =
    'Without a flag, joins the two neighbours that are smallest together. Writes and streams carry on. A range that ends up larger than the range-size setting splits again by itself.';
  static override examples = [
    '<%= config.bin %> range merge shop.orders',
    '<%= config.bin %> range merge shop.orders --at 5000',
    '<%= config.bin %> range merge shop.orders --all',
  ];
  static override args = { namespace: collectionArg({ required: true }) };
  static override flags = {
    at: keyFlag({ summary: 'The boundary to remove: an _id in Extended JSON.' }),
    all: Flags.boolean({ summary: 'Join all the ranges of the collection into one.', exclusive: ['at'] }),
  };

  async run(): Promise<{ ranges: RangeInfo[] }> {
    const { args, flags } = await this.parse(RangeMerge);
    const ranges = await this.rangesOf(flags.uri, args.namespace);
    if (flags.all) return this.report(await ranges.mergeAll());
    return this.report(await (flags.at ? ranges.mergeAt(flags.at) : ranges.mergeSmallest()));
  }
}
