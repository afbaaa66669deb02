import { RANGE_COLUMNS } from '../../cli/admin/columns.js';
import type { RangeInfo } from '../../cli/admin/ranges.js';
import { ClientCommand } from '../../cli/client-command.js';
import { describeScope, namespaceOf, scopeArg } from '../../cli/input/namespace.js';

export default class RangeList extends ClientCommand {
  static override summary = 'List ranges with their bounds, leaders and sizes.';
  static override description = 'A range holds the documents whose _id is at least its min and below its max.';
  static override examples = ['<%= config.bin %> range list', '<%= config.bin %> range list shop.orders --json'];
  static override args = {
    namespace: scopeArg({ description: 'A database, or database.collection. Without it, every collection.' }),
  };

  async run(): Promise<{ ranges: RangeInfo[] }> {
    const { args, flags } = await this.parse(RangeList);
    const scope = args.namespace ?? {};
    const { listRanges } = await import('../../cli/admin/ranges.js');
    const listed = await listRanges(await this.admin(flags.uri), scope.collection && namespaceOf(scope));
    const ranges = listed.filter((range) => !scope.database || range.namespace.startsWith(`${scope.database}.`));
    if (ranges.length === 0) this.note(`There are no collections in ${describeScope(scope)}.`);
    await this.table(ranges, RANGE_COLUMNS);
    return { ranges };
  }
}
