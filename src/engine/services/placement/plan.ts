import type { NodeId } from '../../base/peers.js';
import type { Control, Lead, Merge } from '../../storage/journal/record.js';
import type { ClusterState } from '../../storage/state/cluster-state.js';
import type { Member } from '../../storage/state/members.js';
import { areSameNodes, goalOf } from '../../storage/state/placements.js';
import type { Range } from '../../storage/state/ranges.js';
import { countInZoneOf, evensOutZones, fillAcrossZones } from '../../storage/state/zones.js';
import { type Item, Ledger } from './ledger.js';

// The balancer's decisions. They depend on the replicated state alone, so any node would make the same ones.

/** Loads within this share of the mean count as even. */
const TOLERANCE = 0.1;
/** An item must be this much lighter than the gap that it narrows, or it would soon be sent back. */
const GAP_SHARE_MAX = 0.6;
/** A merged range stays far below the size that splits, so that neither step undoes the other. */
const MERGED_SHARE_MAX = 1 / 4;
const COLD_AFTER_MS = 10_000;
const LEADER_MOVES_MAX = 64;

/** The next few steps towards every item having its replicas, and every node its share. */
export function plan(state: ClusterState): Control[] {
  const ledgers = [new Ledger(state, 'range'), new Ledger(state, 'segment')] as const;
  const receivers = state.members.list().filter((node) => state.members.isLive(node) && state.members.takesData(node));
  const ids = receivers.map(({ id }) => id);
  for (const ledger of ledgers) for (const item of ledger.items) repair(state, ledger, item, ids);
  if (!state.head.settings.balances) return ledgers.flatMap(({ moves }) => moves);

  if (receivers.some(({ zone }) => zone !== undefined)) {
    for (const ledger of ledgers) for (const item of ledger.items) spreadOverZones(ledger, item, receivers);
  }
  const merges = mergeSmall(state, ledgers[0], ids);
  for (const ledger of ledgers) evenOut(ledger, receivers);
  const leaders = receivers.filter(({ avoidsLeading }) => !avoidsLeading).map(({ id }) => id);
  return [...ledgers.flatMap(({ moves }) => moves), ...merges, ...spreadLeaders(state, ledgers[0], leaders)];
}

/** Gives an item the right number of replicas, on nodes that are neither dead nor being drained. */
function repair({ members, head }: ClusterState, ledger: Ledger, item: Item, receivers: readonly NodeId[]): void {
  const { replicas } = item.placement;
  const { replicas: wanted, balances } = head.settings;
  const goal = goalOf(item.placement);
  if (goal.length === Math.min(wanted, receivers.length) && goal.every((node) => receivers.includes(node))) return;
  const member = (node: NodeId) => members.get(node) as Member;
  const isUp = (node: NodeId) => !members.isDown(member(node));
  const isDrained = [...replicas, ...goal].some((node) => member(node).isDraining);
  if (!(balances || isDrained) || !replicas.some(isUp)) return;

  // One that is down may return with its data. One that was still copying is not waited for.
  const mayStay = (node: NodeId) => (replicas.includes(node) ? !members.isDead(member(node)) : isUp(node));
  const target = goal.filter((node) => members.takesData(member(node)) && mayStay(node));
  const isReplica = (node: NodeId) => Number(replicas.includes(node));
  const bestFirst = (a: NodeId, b: NodeId) =>
    Number(isUp(b)) - Number(isUp(a)) || isReplica(b) - isReplica(a) || ledger.loadOf(a) - ledger.loadOf(b);
  const spares = receivers.filter((node) => !target.includes(node)).sort(bestFirst);
  const ready = spares.filter((node) => isReplica(node) || ledger.hasRoom(node));
  if (ready.length < Math.min(spares.length, wanted - target.length)) return;
  const fill = (group: readonly NodeId[], candidates: readonly NodeId[]) =>
    fillAcrossZones(group.map(member), candidates.map(member), wanted).map(({ id }) => id);
  target.push(...fill(target, ready).slice(target.length));
  // With no one to take its place, a dead node's copy is better than none.
  if (!isDrained)
    target.push(...replicas.filter((node) => !target.includes(node)).slice(0, Math.max(0, wanted - target.length)));

  target.sort(bestFirst);
  const chosen = fill(
    fill([], target.filter(isUp)),
    target.filter((node) => !isUp(node)),
  );
  if (chosen.some(isUp) && !areSameNodes(chosen, goal)) ledger.move(item, chosen);
}

/** Moves one replica out of the zone that has the most, if another zone has at least two fewer. */
function spreadOverZones(ledger: Ledger, item: Item, receivers: readonly Member[]): void {
  const { replicas } = item.placement;
  const holders = receivers.filter(({ id }) => replicas.includes(id));
  if (holders.length < replicas.length || !ledger.isAtRest(item)) return;
  const emptiestFirst = (a: Member, b: Member) =>
    countInZoneOf(a, holders) - countInZoneOf(b, holders) || ledger.loadOf(a.id) - ledger.loadOf(b.id);
  const [to] = receivers.filter((node) => !holders.includes(node) && evensOutZones(node, holders)).sort(emptiestFirst);
  const from = holders.toSorted(emptiestFirst).at(-1);
  if (to && ledger.hasRoom(to.id)) ledger.move(item, [...replicas.filter((node) => node !== from?.id), to.id]);
}

/** Joins small neighbours that nobody writes to, after bringing them to the same nodes. */
function mergeSmall({ ranges, head }: ClusterState, ledger: Ledger, receivers: readonly NodeId[]): Merge[] {
  const bytesMax = head.settings.rangeBytesMax * MERGED_SHARE_MAX;
  const merges: Merge[] = [];
  const all = ranges.all();
  const itemAt = (at: number) => ledger.items[at] as Item;
  const isCandidate = (at: number) => {
    const { guessedAt, writtenMs } = all[at] as Range;
    return !guessedAt && head.elapsedMs - writtenMs >= COLD_AFTER_MS && ledger.isAtRest(itemAt(at));
  };
  for (let first = 0; first < all.length; first++) {
    const range = all[first] as Range;
    const joins = (at: number, bytes: number) => {
      const next = all[at];
      if (next?.space !== range.space || next.boundKeptUntilMs > head.elapsedMs) return false;
      return bytes + next.bytes <= bytesMax && isCandidate(at);
    };
    if (!joins(first + 1, range.bytes) || !isCandidate(first)) continue;
    let end = first + 1;
    for (let { bytes } = range; joins(end, bytes); end++) bytes += (all[end] as Range).bytes;
    const run = ledger.items.slice(first, end);
    const { replicas } = itemAt(first).placement;
    const strays = run.filter(({ placement }) => !areSameNodes(placement.replicas, replicas));
    for (const item of run) ledger.claim(item);
    if (strays.length === 0) {
      merges.push({ kind: 'merge', space: range.space, span: { from: range.from, to: (all[end - 1] as Range).to } });
    }
    for (const stray of strays) {
      if (replicas.every((node) => receivers.includes(node) && ledger.hasRoom(node))) ledger.move(stray, replicas);
    }
    first = end - 1;
  }
  return merges;
}

/** Moves items from the fullest nodes to the emptiest. Each move narrows a gap, so the moves come to an end. */
function evenOut(ledger: Ledger, receivers: readonly Member[]): void {
  const nodes = receivers.map(({ id }) => id);
  const keepsZonesEven = (replicas: readonly NodeId[], from: NodeId, to: NodeId) => {
    const staying = receivers.filter(({ id }) => id !== from && replicas.includes(id));
    const companyOf = (node: NodeId) => countInZoneOf(receivers[nodes.indexOf(node)] as Member, staying);
    return companyOf(to) <= companyOf(from);
  };
  const mean = nodes.reduce((total, node) => total + ledger.loadOf(node), 0) / nodes.length;
  const movable = ledger.items
    .filter((item) => !item.isPinned && item.placement.replicas.every((node) => nodes.includes(node)))
    .sort((a, b) => b.bytes - a.bytes);
  const moveOne = (from: NodeId, to: NodeId): boolean => {
    const gap = ledger.loadOf(from) - ledger.loadOf(to);
    if (gap <= TOLERANCE * mean || !ledger.hasRoom(to)) return false;
    const item = movable.find((each) => {
      const { replicas } = each.placement;
      const fits = ledger.weightOf(each) <= GAP_SHARE_MAX * gap;
      const isFree = replicas.includes(from) && !replicas.includes(to) && ledger.isAtRest(each);
      return fits && isFree && keepsZonesEven(replicas, from, to);
    });
    if (item) ledger.move(item, [...item.placement.replicas.filter((node) => node !== from), to]);
    return item !== undefined;
  };
  for (let hasMoved = true; hasMoved; ) {
    const emptiestFirst = nodes.toSorted((a, b) => ledger.loadOf(a) - ledger.loadOf(b));
    hasMoved = emptiestFirst.some((to) => emptiestFirst.toReversed().some((from) => moveOne(from, to)));
  }
}

/** Hands a range to another of its replicas, if that one leads at least two fewer. */
function spreadLeaders({ ranges }: ClusterState, ledger: Ledger, leaders: readonly NodeId[]): Lead[] {
  const counts = new Map(leaders.map((node) => [node, ranges.countLedBy(node)]));
  const countOf = (node: NodeId) => counts.get(node) ?? Number.POSITIVE_INFINITY;
  const leads: Lead[] = [];
  for (const item of ledger.items) {
    if (leads.length === LEADER_MOVES_MAX) break;
    if (item.isPinned || !ledger.isAtRest(item)) continue;
    const { id, leader, epoch } = ranges.get(item.id) as Range;
    const heir = item.placement.replicas.reduce((best, node) => (countOf(node) < countOf(best) ? node : best), leader);
    if (!counts.has(leader) || countOf(leader) - countOf(heir) < 2) continue;
    counts.set(leader, countOf(leader) - 1).set(heir, countOf(heir) + 1);
    leads.push({ kind: 'lead', range: id, leader: heir, replacesEpoch: epoch });
  }
  return leads;
}
