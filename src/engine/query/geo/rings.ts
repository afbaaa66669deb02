import Flatbush from 'flatbush';
import { chargeGeometry, type Position } from './plane.js';
import { s2 } from './s2.js';
import type { Cap, Point } from './sphere.js';

/** Tells which of a polygon's rings have a point on their smaller side. On a ring, the answer is arbitrary. */
export interface RingFinder {
  ringsAround(point: Point): number[];
}

/** Beyond this angle from its centre, a projection stretches too far to be exact. */
const PROJECTED_RADIUS_MAX = 1.4;

/** Indexing the sides costs about as much as this many tests of a point cost without an index. */
const UNINDEXED_TESTS_MAX = 16;
const UNINDEXED_SIDES_MAX = 64;

/** @param cap It holds every ring. */
export const ringFinder = (rings: readonly Point[][], cap: Cap): RingFinder =>
  cap.radius <= PROJECTED_RADIUS_MAX ? new ProjectedRings(rings, cap.center) : new VastRings(rings);

/** Whether the smaller side of a ring is on its left. */
export const isCounterclockwise = (ring: readonly Point[]): boolean => new s2.Loop(ring.slice(1)).isNormalized();

/** The library looks at every edge for each point, which is slow for a large ring but right for any. */
class VastRings implements RingFinder {
  readonly #loops: readonly s2.Loop[];

  constructor(rings: readonly Point[][]) {
    this.#loops = rings.map((ring) => new s2.Loop(isCounterclockwise(ring) ? ring.slice(1) : ring.slice(1).reverse()));
  }

  ringsAround(point: Point): number[] {
    for (const { vertices } of this.#loops) chargeGeometry(5 * vertices.length);
    return this.#loops.flatMap((loop, ring) => (loop.bruteForceContainsPoint(point) ? [ring] : []));
  }
}

interface Side {
  readonly from: Position;
  readonly to: Position;
  readonly ring: number;
}

/**
 * Projects the rings from the sphere's centre onto the plane that touches it in their middle, where arcs of great
 * circles become straight. A point is then inside the rings that a ray from it crosses an odd number of times.
 */
class ProjectedRings implements RingFinder {
  readonly #across: Point['vector'];
  readonly #up: Point['vector'];
  readonly #sides: Side[] = [];
  #tree: Flatbush | undefined;
  #testCount = 0;

  constructor(
    rings: readonly Point[][],
    private readonly middle: Point,
  ) {
    this.#across = middle.vector.ortho();
    this.#up = middle.vector.cross(this.#across);
    for (const [ring, vertices] of rings.entries()) {
      const corners = vertices.map((vertex) => this.#project(vertex));
      for (let at = 1; at < corners.length; at++) {
        this.#sides.push({ from: corners[at - 1] as Position, to: corners[at] as Position, ring });
      }
    }
  }

  ringsAround(point: Point): number[] {
    if (point.vector.dot(this.middle.vector) <= 0) return [];
    const { x, y } = this.#project(point);
    const around = new Set<number>();
    for (const { from, to, ring } of this.#sidesRightOf(x, y)) {
      if (from.y > y === to.y > y || x > Math.max(from.x, to.x)) continue;
      // Only these are charged, so that the charge is the same with the index as without.
      chargeGeometry(2);
      const isCrossed = x < from.x + ((y - from.y) / (to.y - from.y)) * (to.x - from.x);
      if (isCrossed && !around.delete(ring)) around.add(ring);
    }
    return [...around];
  }

  #project({ vector }: Point): Position {
    const height = vector.dot(this.middle.vector);
    return { x: vector.dot(this.#across) / height, y: vector.dot(this.#up) / height };
  }

  /** It may give others too. */
  #sidesRightOf(x: number, y: number): readonly Side[] {
    const sides = this.#sides;
    if (++this.#testCount <= UNINDEXED_TESTS_MAX || sides.length <= UNINDEXED_SIDES_MAX) return sides;
    this.#tree ??= indexOf(sides);
    return this.#tree.search(x, y, Number.POSITIVE_INFINITY, y).map((at) => sides[at] as Side);
  }
}

function indexOf(sides: readonly Side[]): Flatbush {
  const tree = new Flatbush(sides.length);
  for (const { from, to } of sides) {
    tree.add(Math.min(from.x, to.x), Math.min(from.y, to.y), Math.max(from.x, to.x), Math.max(from.y, to.y));
  }
  tree.finish();
  return tree;
}
