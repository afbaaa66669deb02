import type { NodeId } from '../../base/peers.js';

// A zone is a set of nodes that may fail together. A node that was given none counts as a zone by itself.

export interface Zoned {
  readonly id: NodeId;
  readonly zone?: string | undefined;
}

/** How many of the nodes are in the same zone as this one. */
export const countInZoneOf = (node: Zoned, nodes: readonly Zoned[]): number =>
  nodes.filter((other) => other.id === node.id || (other.zone !== undefined && other.zone === node.zone)).length;

/** Whether the group would be spread more evenly over zones if the outsider took the place of one of it. */
export function evensOutZones(outsider: Zoned, group: readonly Zoned[]): boolean {
  const count = countInZoneOf(outsider, group);
  return group.some((node) => countInZoneOf(node, group) >= count + 2);
}

/** Adds candidates to the group until it has that size: each time the first of those whose zone has the fewest in it. */
export function fillAcrossZones<Node extends Zoned>(
  group: readonly Node[],
  candidates: readonly Node[],
  size: number,
): Node[] {
  const [filled, rest] = [[...group], [...candidates]];
  while (filled.length < size && rest.length > 0) {
    const counts = rest.map((node) => countInZoneOf(node, filled));
    filled.push(...rest.splice(counts.indexOf(Math.min(...counts)), 1));
  }
  return filled;
}
