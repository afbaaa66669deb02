import type { NodeId } from '../../base/peers.js';
import type { Place } from '../../storage/journal/record.js';
import type { ClusterState } from '../../storage/state/cluster-state.js';
import { goalOf, type ItemKind, type Placement } from '../../storage/state/placements.js';

export interface Item {
  readonly id: number;
  readonly bytes: number;
  readonly placement: Placement;
  /** Whether it is moved only for repair, because it is still growing or an operator has just placed it. */
  readonly isPinned: boolean;
}

/** What one node may have on its way to it. */
const INCOMING_BYTES_MAX = 128 * 1024 * 1024;
const INCOMING_ITEMS_MAX = 64;
/** Even an empty item counts for this share of a full range, so that small collections are spread too. */
const OVERHEAD_SHARE = 1 / 256;

/** The ranges, or the segments, with what each node will have once the moves so far have ended. */
export class Ledger {
  readonly items: readonly Item[];
  readonly moves: Place[] = [];
  readonly #claimed = new Set<number>();
  readonly #loads = new Map<NodeId, number>();
  readonly #incoming = new Map<NodeId, { bytes: number; count: number }>();
  readonly #overheadBytes: number;

  constructor(
    state: ClusterState,
    private readonly kind: ItemKind,
  ) {
    this.items = itemsOf(state, kind);
    this.#overheadBytes = state.head.settings.rangeBytesMax * OVERHEAD_SHARE;
    for (const item of this.items) this.#book(item, goalOf(item.placement), 1);
  }

  weightOf({ bytes }: Item): number {
    return bytes + this.#overheadBytes;
  }

  loadOf(node: NodeId): number {
    return this.#loads.get(node) ?? 0;
  }

  hasRoom(node: NodeId): boolean {
    const { bytes = 0, count = 0 } = this.#incoming.get(node) ?? {};
    return bytes < INCOMING_BYTES_MAX && count < INCOMING_ITEMS_MAX;
  }

  /** Whether nothing is under way or planned for it. */
  isAtRest({ id, placement }: Item): boolean {
    return !placement.move && !this.#claimed.has(id);
  }

  claim({ id }: Item): void {
    this.#claimed.add(id);
  }

  move(item: Item, target: readonly NodeId[]): void {
    this.claim(item);
    this.#book(item, goalOf(item.placement), -1);
    this.#book(item, target, 1);
    this.moves.push({ kind: 'place', of: this.kind, item: item.id, replaces: item.placement.placedAt, target });
  }

  #book(item: Item, nodes: readonly NodeId[], sign: 1 | -1): void {
    for (const node of nodes) {
      this.#loads.set(node, this.loadOf(node) + sign * this.weightOf(item));
      if (item.placement.replicas.includes(node)) continue;
      const { bytes = 0, count = 0 } = this.#incoming.get(node) ?? {};
      this.#incoming.set(node, { bytes: bytes + sign * item.bytes, count: count + sign });
    }
  }
}

function itemsOf({ ranges, segments, head }: ClusterState, kind: ItemKind): Item[] {
  if (kind === 'range') {
    return ranges.all().map((range) => ({
      id: range.id,
      bytes: range.bytes,
      placement: ranges.placementOf(range),
      isPinned: range.nodesKeptUntilMs > head.elapsedMs,
    }));
  }
  return segments.all().map(({ id, eventBytes, imageBytes, isOpen }) => ({
    id,
    bytes: eventBytes + imageBytes,
    placement: segments.placements.get(id) as Placement,
    isPinned: isOpen,
  }));
}
