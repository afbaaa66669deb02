import { Flags } from '@oclif/core';
import { RANGE_COLUMNS } from './admin/columns.js';
import type { Key } from './admin/key.js';
import type { CollectionRanges, RangeChange, RangeInfo } from './admin/ranges.js';
import { ClientCommand } from './client-command.js';

export const keyFlag = Flags.custom<Key>({
  helpValue: 'KEY',
  parse: async (text) => (await import('./admin/key.js')).parseKey(text),
});

/** A command that changes the ranges of one collection and reports their new state. */
export abstract class RangeCommand extends ClientCommand {
  protected async rangesOf(uri: string, namespace: string): Promise<CollectionRanges> {
    const { CollectionRanges } = await import('./admin/ranges.js');
    return CollectionRanges.read(await this.admin(uri), namespace);
  }

  protected async report({ summary, ranges, changed }: RangeChange): Promise<{ ranges: RangeInfo[] }> {
    this.note(summary);
    await this.table(changed, RANGE_COLUMNS);
    return { ranges };
  }
}
