import { Doc } from '../../base/bson/document.js';
import { EVERYTHING, type Key, type Span } from '../../base/bson/key.js';
import { MIN_KEY } from '../../base/bson/value.js';
import { spanHolding } from '../../base/keys/spans.js';
import type { NodeId } from '../../base/peers.js';
import { countWhile } from '../../base/structures/sorted.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { Lead, Merge, Recount, Split } from '../journal/record.js';
import type { SavedMap, SavedMaps } from '../store/saved-map.js';
import type { Space } from '../store/tables/versioned-table.js';
import type { Members } from './members.js';
import { areSameNodes, type Placement, Placements } from './placements.js';

export interface Counts {
  documents: number;
  bytes: number;
}

/** A span of one collection's `_id`s. A collection's ranges adjoin and cover every key. */
export interface Range extends Span, Counts {
  readonly id: number;
  readonly space: Space;
  to: Key;
  /** The `{_id}` that `from` is the key of. It is kept because a key cannot be turned back into a value. */
  readonly bound: Doc;
  leader: NodeId;
  /** Rises with each change of leader. */
  epoch: number;
  /** Not every node has the documents, so a split guesses its halves' counts, and a replica then corrects them. */
  guessedAt: ClusterTime | undefined;
  writeCount: number;
  lastWrittenKey: Key;
  /** In elapsed time: its last write, and until when the balancer leaves its lower boundary, and its nodes, alone. */
  writtenMs: number;
  readonly boundKeptUntilMs: number;
  nodesKeptUntilMs: number;
}

interface RangeNumbers {
  lastRange: number;
  readonly elapsedMs: number;
}

/** A new collection is led from where its writes come in, for at least this long. */
const FIRST_LEADER_KEPT_MS = 10_000;

const NO_COUNTS: Readonly<Counts> = { documents: 0, bytes: 0 };

/** Some writes to one range, and how many documents and bytes they add. */
export interface RangeWrites {
  count: number;
  documents: number;
  bytes: number;
  lastKey: Key;
}

export class RangeTable {
  readonly placements: Placements;
  /** Written or reshaped since the splitter last looked. It is this node's own, and apply never reads it. */
  readonly touched = new Set<Range>();
  /** When a range last changed in this process. */
  changedMs = 0;
  readonly #ranges: SavedMap<number, Range>;
  readonly #totals: SavedMap<Space, Counts>;
  readonly #bySpace = new Map<Space, Range[]>();
  readonly #ledCounts = new Map<NodeId, number>();

  constructor(
    maps: SavedMaps,
    private readonly head: RangeNumbers,
    private readonly members: Members,
  ) {
    this.placements = new Placements(maps, 'range', (id) => this.#keepLeaderAmongReplicas(this.get(id) as Range));
    this.#ranges = maps.open('ranges');
    this.#totals = maps.open('totals');
    for (const range of [...this.#ranges.values()].sort((a, b) => (a.from < b.from ? -1 : 1))) this.#index(range);
  }

  get size(): number {
    return this.#ranges.size;
  }

  get(id: number): Range | undefined {
    return this.#ranges.get(id);
  }

  /** Lists a collection's ranges in key order. A view has none. */
  of(space: Space): readonly Range[] {
    return this.#bySpace.get(space) ?? [];
  }

  holding(space: Space, key: Key): Range | undefined {
    return spanHolding(this.of(space), key);
  }

  /** Lists every range, by collection and then in key order. */
  all(): Range[] {
    return [...this.#bySpace].sort(([a], [b]) => a - b).flatMap(([, ranges]) => ranges);
  }

  placementOf({ id }: Range): Placement {
    return this.placements.get(id) as Placement;
  }

  /** A collection's totals are exact, unlike the counts of a range that has just been split. */
  totals(space: Space): Readonly<Counts> {
    return this.#totals.get(space) ?? NO_COUNTS;
  }

  countLedBy(node: NodeId): number {
    return this.#ledCounts.get(node) ?? 0;
  }

  leaders(): NodeId[] {
    return [...this.#ledCounts].filter(([, count]) => count > 0).map(([node]) => node);
  }

  create(space: Space, leader: NodeId, replicas: readonly NodeId[], time: ClusterTime): void {
    const { elapsedMs } = this.head;
    const range = {
      ...EVERYTHING,
      ...NO_COUNTS,
      id: ++this.head.lastRange,
      space,
      bound: Doc.from({ _id: MIN_KEY }),
      leader,
      epoch: 1,
      guessedAt: undefined,
      writeCount: 0,
      lastWrittenKey: '',
      writtenMs: elapsedMs,
      boundKeptUntilMs: 0,
      nodesKeptUntilMs: elapsedMs + FIRST_LEADER_KEPT_MS,
    };
    this.#add(range, { replicas, move: undefined, placedAt: time });
    this.#totals.set(space, { ...NO_COUNTS });
  }

  drop(space: Space): void {
    for (const range of this.of(space)) this.#forget(range);
    this.#bySpace.delete(space);
    this.#totals.delete(space);
  }

  count(range: Range, { count, documents, bytes, lastKey }: RangeWrites): void {
    const { space } = range;
    const totals = this.#totals.get(space) as Counts;
    range.documents += documents;
    range.bytes += bytes;
    range.writeCount += count;
    range.lastWrittenKey = lastKey;
    range.writtenMs = this.head.elapsedMs;
    totals.documents += documents;
    totals.bytes += bytes;
    this.#totals.set(space, totals);
    this.#changed(range);
  }

  /** Measures the ranges of a collection that has been recovered without some of its documents. */
  countAgain(space: Space, measure: (range: Range) => { rows: number; bytes: number }): void {
    const totals = { ...NO_COUNTS };
    for (const range of this.of(space)) {
      const { rows: documents, bytes } = measure(range);
      this.#changed(Object.assign(range, { documents, bytes, guessedAt: undefined }));
      totals.documents += documents;
      totals.bytes += bytes;
    }
    this.#totals.set(space, totals);
  }

  // Each change returns why it is void, if it is. None moves a document.

  split({ space, at, bound, keptMs }: Split, time: ClusterTime): string | undefined {
    const left = this.holding(space, at);
    if (!left) return 'the collection is gone';
    if (left.from === at) return 'the key is a boundary already';
    const half = { documents: Math.floor(left.documents / 2), bytes: Math.floor(left.bytes / 2) };
    if (left.documents !== 0 || left.guessedAt) left.guessedAt = time;
    const boundKeptUntilMs = this.head.elapsedMs + keptMs;
    const right = { ...left, ...half, id: ++this.head.lastRange, from: at, bound: bound.detach(), boundKeptUntilMs };
    Object.assign(left, { to: at, documents: left.documents - half.documents, bytes: left.bytes - half.bytes });
    this.#changed(left);
    this.#add(right, this.placementOf(left));
    return undefined;
  }

  merge({ space, span: { from, to } }: Merge, time: ClusterTime): string | undefined {
    const ranges = this.#bySpace.get(space) ?? [];
    const start = countWhile(ranges, (range) => range.from < from);
    const end = countWhile(ranges, (range) => range.to <= to);
    const [first, ...others] = ranges.slice(start, end);
    if (!first || first.from !== from || others.at(-1)?.to !== to) return 'the bounds are not boundaries of ranges';
    if (!others.every((other) => this.areTogether(first, other))) return 'they are not on the same nodes';
    for (const other of others) {
      first.documents += other.documents;
      first.bytes += other.bytes;
      first.writtenMs = Math.max(first.writtenMs, other.writtenMs);
      if (first.guessedAt || other.guessedAt) first.guessedAt = time;
      this.#forget(other);
    }
    ranges.splice(start + 1, others.length);
    first.to = to;
    this.#changed(first);
    return undefined;
  }

  lead({ range: id, leader, replacesEpoch, keptMs = 0 }: Lead): string | undefined {
    const range = this.get(id);
    if (!range) return 'the range is gone';
    // Two survivors may claim a dead leader's range at once; the first in the journal wins.
    if (range.epoch !== replacesEpoch) return 'its leader changed first';
    if (!this.placementOf(range).replicas.includes(leader)) return 'the node is no replica';
    range.nodesKeptUntilMs = this.head.elapsedMs + keptMs;
    this.#setLeader(range, leader);
    return undefined;
  }

  recount({ range: id, guessedAt, documents, bytes }: Recount): string | undefined {
    const range = this.get(id);
    if (range?.guessedAt !== guessedAt) return 'the range changed first';
    Object.assign(range, { documents: range.documents + documents, bytes: range.bytes + bytes, guessedAt: undefined });
    this.#changed(range);
    return undefined;
  }

  /** Whether both are at rest on the same nodes, as a merge needs them. */
  areTogether(a: Range, b: Range): boolean {
    const [first, second] = [this.placementOf(a), this.placementOf(b)];
    return !first.move && !second.move && areSameNodes(first.replicas, second.replicas);
  }

  #keepLeaderAmongReplicas(range: Range): void {
    const { replicas } = this.placementOf(range);
    if (replicas.includes(range.leader) || replicas.length === 0) return;
    this.#setLeader(range, this.members.leaderAmong(replicas, range.id));
  }

  #setLeader(range: Range, leader: NodeId): void {
    this.#countLeader(range, -1);
    range.leader = leader;
    range.epoch++;
    this.#countLeader(range, 1);
    this.#changed(range);
  }

  #add(range: Range, placement: Placement): void {
    this.#ranges.set(range.id, range);
    this.placements.set(range.id, placement);
    this.#index(range);
  }

  #index(range: Range): void {
    const ranges = this.#bySpace.get(range.space) ?? [];
    const at = countWhile(ranges, ({ from }) => from < range.from);
    ranges.splice(at, 0, range);
    this.#bySpace.set(range.space, ranges);
    this.#countLeader(range, 1);
    this.touched.add(range);
  }

  #forget(range: Range): void {
    this.#ranges.delete(range.id);
    this.placements.delete(range.id);
    this.#countLeader(range, -1);
    this.touched.delete(range);
  }

  #changed(range: Range): void {
    this.changedMs = this.head.elapsedMs;
    this.#ranges.set(range.id, range);
    this.touched.add(range);
  }

  #countLeader({ leader }: Range, change: 1 | -1): void {
    this.#ledCounts.set(leader, this.countLedBy(leader) + change);
  }
}
