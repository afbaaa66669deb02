import type { Write } from '../journal/record.js';
import type { Range, RangeTable, RangeWrites } from '../state/ranges.js';
import type { Space } from '../store/tables/scan.js';

/** What one commit adds to the counts of ranges. Counts have no versions, so they change only once the commit is whole. */
export class RangeCounts {
  readonly #byRange = new Map<Range, RangeWrites>();

  constructor(private readonly ranges: RangeTable) {}

  add(space: Space, { kind, key, grownBytes }: Write): void {
    const range = this.ranges.holding(space, key) as Range;
    let writes = this.#byRange.get(range);
    if (!writes) {
      writes = { count: 0, documents: 0, bytes: 0, lastKey: key };
      this.#byRange.set(range, writes);
    }
    writes.count++;
    writes.documents += Number(kind === 'insert') - Number(kind === 'delete');
    writes.bytes += grownBytes;
    writes.lastKey = key;
  }

  publish(): void {
    for (const [range, writes] of this.#byRange) this.ranges.count(range, writes);
  }
}
