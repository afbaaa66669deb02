import type { NodeId } from '../../base/peers.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import type { SavedMap, SavedMaps } from '../store/saved-map.js';

/** What is placed on nodes. Ranges and segments of history are numbered apart. */
export type ItemKind = 'range' | 'segment';
export const ITEM_KINDS: readonly ItemKind[] = ['range', 'segment'];

export interface Placement {
  /** The nodes that have all of it, in order of id. */
  readonly replicas: readonly NodeId[];
  /** A move gives it the target's replicas, once each awaited node has said that it holds the item. */
  readonly move: { readonly target: readonly NodeId[]; readonly awaited: readonly NodeId[] } | undefined;
  /** When it was last given a target. A change that was decided before then is void. */
  readonly placedAt: ClusterTime;
}

export const goalOf = ({ replicas, move }: Placement): readonly NodeId[] => move?.target ?? replicas;

export const isAssigned = ({ replicas, move }: Placement, node: NodeId): boolean =>
  replicas.includes(node) || move?.target.includes(node) === true;

export const areSameNodes = (a: readonly NodeId[], b: readonly NodeId[]): boolean =>
  a.length === b.length && a.every((node) => b.includes(node));

const adding = (nodes: readonly NodeId[], node: NodeId) => [...without(nodes, node), node].sort();
const without = (nodes: readonly NodeId[], node: NodeId) => nodes.filter((other) => other !== node);

/**
 * Which nodes keep each range, or each segment. No replica is given up until every node that is to remain has said,
 * since the move began, that it holds the item on disk.
 */
export class Placements {
  /** Rises with each change in this process, so that background work can tell when there is nothing to look at. */
  version = 0;
  readonly #placements: SavedMap<number, Placement>;
  readonly #groups = new Map<string, { readonly nodes: readonly NodeId[]; count: number }>();
  #movingCount = 0;

  /** @param onReplicas Is told when an item may have lost a replica. */
  constructor(
    maps: SavedMaps,
    kind: ItemKind,
    private readonly onReplicas: (item: number) => void,
  ) {
    this.#placements = maps.open(`${kind} placements`);
    for (const placement of this.#placements.values()) this.#tally(placement, 1);
  }

  get movingCount(): number {
    return this.#movingCount;
  }

  get(item: number): Placement | undefined {
    return this.#placements.get(item);
  }

  entries(): IterableIterator<[number, Placement]> {
    return this.#placements.entries();
  }

  /** Each distinct set of replicas, with how many items have it. There are far fewer of these than items. */
  groups(): { readonly nodes: readonly NodeId[]; readonly count: number }[] {
    return [...this.#groups.values()];
  }

  countOn(node: NodeId): number {
    return this.groups().reduce((total, { nodes, count }) => total + (nodes.includes(node) ? count : 0), 0);
  }

  set(item: number, placement: Placement): void {
    this.delete(item);
    this.#placements.set(item, placement);
    this.#tally(placement, 1);
  }

  delete(item: number): void {
    const old = this.get(item);
    if (old) this.#tally(old, -1);
    this.#placements.delete(item);
  }

  /** Begins a move, in place of any that is under way. */
  place(item: number, target: readonly NodeId[], time: ClusterTime): void {
    const { replicas } = this.get(item) as Placement;
    const dropsAny = replicas.some((node) => !target.includes(node));
    const awaited = target.filter((node) => dropsAny || !replicas.includes(node));
    this.#advance(item, replicas, target.toSorted(), awaited, time);
  }

  /** Places the item without a move, on nodes that are known to hold it. */
  assign(item: number, replicas: readonly NodeId[], time: ClusterTime): void {
    this.#advance(item, replicas, replicas, [], time);
  }

  /** Adds a node to the target without disturbing the others. */
  extend(item: number, node: NodeId, time: ClusterTime): void {
    const placement = this.get(item) as Placement;
    const { replicas, move, placedAt } = placement;
    const awaited = adding(move?.awaited ?? [], node);
    this.#advance(item, replicas, adding(goalOf(placement), node), awaited, move ? placedAt : time);
  }

  hold(item: number, node: NodeId): void {
    const { replicas, move, placedAt } = this.get(item) as Placement;
    if (!move?.awaited.includes(node)) return;
    this.#advance(item, adding(replicas, node), move.target, without(move.awaited, node), placedAt);
  }

  /** A replica has lost the item, and is to copy it again. */
  lack(item: number, node: NodeId, time: ClusterTime): void {
    const placement = this.get(item) as Placement;
    const target = goalOf(placement);
    const awaited = placement.move?.awaited ?? [];
    const replicas = without(placement.replicas, node);
    this.#advance(item, replicas, target, target.includes(node) ? adding(awaited, node) : awaited, time);
  }

  /** Takes a removed node out of every placement, and calls off any move towards it. */
  forget(node: NodeId, time: ClusterTime): void {
    for (const [item, placement] of [...this.entries()]) {
      if (!isAssigned(placement, node)) continue;
      const move = placement.move?.target.includes(node) ? undefined : placement.move;
      this.set(item, { replicas: without(placement.replicas, node), move, placedAt: time });
      this.onReplicas(item);
    }
  }

  #advance(
    item: number,
    replicas: readonly NodeId[],
    target: readonly NodeId[],
    awaited: readonly NodeId[],
    placedAt: ClusterTime,
  ): void {
    const isDone = awaited.length === 0;
    this.set(item, { replicas: isDone ? target : replicas, move: isDone ? undefined : { target, awaited }, placedAt });
    this.onReplicas(item);
  }

  #tally({ replicas, move }: Placement, change: 1 | -1): void {
    const name = replicas.join();
    const group = this.#groups.get(name) ?? { nodes: replicas, count: 0 };
    group.count += change;
    if (group.count > 0) this.#groups.set(name, group);
    else this.#groups.delete(name);
    if (move) this.#movingCount += change;
    this.version++;
  }
}
