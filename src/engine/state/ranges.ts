import { Doc } from '../bson/document.js';
import { EVERYTHING, type Key, type Span } from '../bson/key.js';
import { MIN_KEY } from '../bson/value.js';
import type { NodeId } from '../cluster/peers.js';
import type { RangeChange } from '../journal/record.js';
import { countWhile } from '../sorted.js';
import type { SavedMap, SavedMaps } from '../store/saved-map.js';
import type { Space } from '../store/versioned-table.js';

/** A span of one collection's `_id`s. A collection's ranges adjoin and cover every key. */
export interface Range extends Span {
  readonly id: number;
  /** `{_id}` of `from`, which a key cannot be turned back into. */
  readonly bound: Doc;
  readonly leader: NodeId;
  /** Rises with each change of leader. */
  readonly epoch: number;
  documents: number;
  bytes: number;
}

export class RangeTable {
  readonly #ranges: SavedMap<Space, Range[]>;

  constructor(
    maps: SavedMaps,
    private readonly newId: () => number,
    private readonly measure: (space: Space, span: Span) => { rows: number; bytes: number },
  ) {
    this.#ranges = maps.open('ranges');
  }

  /** In key order. A view has none. */
  of(space: Space): readonly Range[] {
    return this.#ranges.get(space) ?? [];
  }

  holding(space: Space, key: Key): Range | undefined {
    const ranges = this.of(space);
    return ranges[countWhile(ranges, ({ to }) => to <= key)];
  }

  all(): { space: Space; range: Range }[] {
    return [...this.#ranges.entries()].flatMap(([space, ranges]) => ranges.map((range) => ({ space, range })));
  }

  totals(space: Space): { documents: number; bytes: number } {
    return sum(this.of(space));
  }

  create(space: Space, leader: NodeId): void {
    const bound = Doc.from({ _id: MIN_KEY });
    this.#ranges.set(space, [{ ...EVERYTHING, id: this.newId(), bound, leader, epoch: 1, documents: 0, bytes: 0 }]);
  }

  drop(space: Space): void {
    this.#ranges.delete(space);
  }

  count(space: Space, key: Key, documents: number, bytes: number): void {
    const range = this.holding(space, key) as Range;
    range.documents += documents;
    range.bytes += bytes;
    this.#ranges.set(space, this.of(space) as Range[]);
  }

  /** Returns why the change is void, if it is. No document moves: a range is only a line in this table. */
  change(change: RangeChange): string | undefined {
    const { space } = change;
    const ranges = this.of(space);
    const replace = (old: Range, count: number, ...fresh: Range[]): undefined => {
      this.#ranges.set(space, ranges.toSpliced(ranges.indexOf(old), count, ...fresh));
    };
    switch (change.kind) {
      case 'split': {
        const range = this.holding(space, change.at);
        if (!range) return 'the collection is gone';
        if (range.from === change.at) return 'the key is a boundary already';
        const span = { from: change.at, to: range.to };
        const { rows, bytes } = this.measure(space, span);
        const left = { ...range, to: change.at, documents: range.documents - rows, bytes: range.bytes - bytes };
        const right = { ...range, ...span, id: this.newId(), bound: change.bound.detach(), documents: rows, bytes };
        return replace(range, 1, left, right);
      }
      case 'merge': {
        const { from, to } = change.span;
        const joined = ranges.filter((range) => range.from >= from && range.to <= to);
        const [first] = joined;
        if (first?.from !== from || joined.at(-1)?.to !== to) return 'the bounds are not boundaries of ranges';
        return replace(first, joined.length, { ...first, to, ...sum(joined) });
      }
      case 'lead': {
        const range = ranges.find(({ id }) => id === change.range);
        if (!range) return 'the range is gone';
        // Two survivors may claim a dead leader's range at once; the first in the journal wins.
        if (range.epoch !== change.replacesEpoch) return 'its leader changed first';
        return replace(range, 1, { ...range, leader: change.leader, epoch: range.epoch + 1 });
      }
    }
  }
}

const sum = (ranges: readonly Range[]) => ({
  documents: ranges.reduce((total, range) => total + range.documents, 0),
  bytes: ranges.reduce((total, range) => total + range.bytes, 0),
});
