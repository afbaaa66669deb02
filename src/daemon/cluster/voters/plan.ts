import { countInZoneOf, evensOutZones, type Zoned } from '../../../engine/storage/state/zones.js';
import type { EtcdRole } from '../../backbone/backbone.js';

/** What is known of one node, and of the etcd member that it has or could have. */
export interface Standing extends Zoned {
  readonly role: EtcdRole;
  /** Whether it is ready: a voter answers, a learner keeps up, or a node without a member could start one. */
  readonly isReady: boolean;
  /** It has not been ready for so long that it is no longer waited for. */
  readonly isAbsent: boolean;
  /** Its member can never run again. */
  readonly isLost: boolean;
  readonly isLeaving: boolean;
  readonly isLeader: boolean;
  readonly avoidsLeading: boolean;
}

/** `await` is for a learner that has yet to catch up. */
export interface Step {
  readonly action: 'add' | 'await' | 'promote' | 'remove';
  readonly id: string;
}

/**
 * How many of these nodes should vote. An even number survives no more failures than the odd one below it, and more
 * than five only slow writes down. Three are better than five if that keeps a majority out of any one zone.
 */
export function votersFor(nodes: readonly Zoned[]): number {
  if (nodes.length < 5) return nodes.length >= 3 ? 3 : 1;
  // Each node counts unless its zone already has, in the nodes before it, as many voters as may be lost.
  const survivesAnyZone = (count: number) =>
    nodes.filter((node, at) => countInZoneOf(node, nodes.slice(0, at)) < count >> 1).length >= count;
  return survivesAnyZone(3) && !survivesAnyZone(5) ? 3 : 5;
}

const hasMajority = (voters: readonly Standing[]) => 2 * voters.filter(({ isReady }) => isReady).length > voters.length;
const isSpare = ({ role, isReady, isLeaving }: Standing) => role === 'none' && isReady && !isLeaving;

/**
 * The one change of etcd's members to make next, if any. It depends on nothing but the present, so any node can carry
 * on after any interruption, and no change leaves less than a majority of the voters answering.
 *
 * @param nodes In the order in which they joined.
 */
export function nextStep(nodes: readonly Standing[]): Step | undefined {
  const voters = nodes.filter(({ role }) => role === 'voter');
  if (!hasMajority(voters)) return undefined;
  const removeFirst = (candidates: readonly Standing[]): Step | undefined => {
    const chosen = candidates.find((candidate) => hasMajority(voters.filter((voter) => voter !== candidate)));
    return chosen && { action: 'remove', id: chosen.id };
  };

  // These will never vote again, and only raise the majority that the others must reach.
  const gone = removeFirst(voters.filter(({ isLost, isLeaving, isReady }) => isLost || (isLeaving && !isReady)));
  if (gone) return gone;

  const wanted = votersFor(nodes.filter((node) => !node.isLeaving && (node.role !== 'none' || !node.isAbsent)));
  const staying = voters.filter(({ isLeaving }) => !isLeaving);
  const surplus = staying.length > wanted && removeFirst(voters.toReversed().sort(leastUsefulFirst(staying)));
  if (surplus) return surplus;

  const absent = staying.filter(({ isAbsent }) => isAbsent);
  const learner = nodes.find(({ role }) => role === 'learner');
  const hasVacancy = staying.length < wanted;
  const spreads = (node: Standing) =>
    !hasVacancy && voters.every(({ isReady }) => isReady) && evensOutZones(node, staying);
  const isNeeded = (node: Standing) => hasVacancy || absent.length > 0 || spreads(node);
  if (learner && (learner.isLost || learner.isLeaving || learner.isAbsent || !isNeeded(learner))) {
    return { action: 'remove', id: learner.id };
  }

  const present = staying.filter(({ isAbsent }) => !isAbsent);
  const spares = nodes
    .filter(isSpare)
    .sort(
      (a, b) =>
        countInZoneOf(a, present) - countInZoneOf(b, present) || Number(a.avoidsLeading) - Number(b.avoidsLeading),
    );
  const [recruit, second] = learner ? [learner, ...spares] : spares;
  // From an odd number, growth begins only if it can reach the next.
  const fillsVacancy = hasVacancy && (staying.length % 2 === 0 || second !== undefined);
  // One that evens out the zones makes a surplus, which is then removed from the fullest.
  const grows = fillsVacancy || (recruit !== undefined && spreads(recruit));
  if (recruit && (grows || absent.length > 0)) {
    if (recruit !== learner) return { action: 'add', id: recruit.id };
    if (!recruit.isReady) return { action: 'await', id: recruit.id };
    // An absent voter keeps its vote until the successor is ready, since it may yet return.
    return grows ? { action: 'promote', id: recruit.id } : removeFirst(absent);
  }
  // Last, so that one which still answers goes on voting until its successor does.
  return removeFirst(voters.filter(({ isLeaving }) => isLeaving));
}

/** Why a node cannot stop voting now, if it cannot. */
export function objectionToRemoving(id: string, nodes: readonly Standing[]): string | undefined {
  if (!nodes.some((node) => node.id === id && node.role === 'voter')) return undefined;
  const others = nodes.filter((node) => node.id !== id && !node.isLeaving);
  const voters = others.filter(({ role }) => role === 'voter');
  if (voters.length > 0 ? hasMajority(voters) : others.some(({ isReady }) => isReady)) return undefined;
  const silent = (voters.length > 0 ? voters : others).filter(({ isReady }) => !isReady).map((node) => node.id);
  const reason = silent.length > 0 ? `${silent.join(' and ')} cannot be reached` : 'every other node is leaving';
  return `removing ${id} would leave no majority, because ${reason}; start or remove what is down first`;
}

const leastUsefulFirst =
  (voters: readonly Standing[]) =>
  (a: Standing, b: Standing): number =>
    Number(a.isReady) - Number(b.isReady) ||
    Number(b.isLeaving) - Number(a.isLeaving) ||
    countInZoneOf(b, voters) - countInZoneOf(a, voters) ||
    Number(b.avoidsLeading) - Number(a.avoidsLeading) ||
    Number(a.isLeader) - Number(b.isLeader);
