import { EDGE_PAIRS } from '../../base/limits.js';
import type { Sliced } from '../../base/structures/sliced.js';
import { crossingOf, type Edge, EdgeIndex, edgesOf, meetingsOf, middlesOfPieces, midpointOf } from './edges.js';
import { badGeometry, tooIntricate } from './plane.js';
import { isCounterclockwise, type RingFinder, ringFinder } from './rings.js';
import { s2 } from './s2.js';
import { type Cap, capAround, capsMeet, type Point, TOUCHING_RADIANS } from './sphere.js';

type Side = 'inside' | 'along' | 'outside';

/** An area on the sphere. Whatever is costly about it is worked out when it is first needed. */
export class Polygon {
  readonly cap: Cap;
  readonly #capOfRings: Cap;
  #edges: EdgeIndex | undefined;
  #finder: RingFinder | undefined;
  /** Whether it is the larger side of its ring. */
  readonly #isInverted: boolean;

  /**
   * @param rings The shell and then its holes. Each ends with its first vertex.
   * @param isWound Whether the inside is on the left of the shell. Otherwise it is the smaller side.
   */
  constructor(
    readonly rings: readonly Point[][],
    isWound: boolean,
  ) {
    this.#capOfRings = capAround(rings.flat());
    this.#isInverted = isWound && !isCounterclockwise(rings[0] as Point[]);
    this.cap = this.#isInverted ? { ...this.#capOfRings, radius: Math.PI } : this.#capOfRings;
  }

  get edges(): EdgeIndex {
    this.#edges ??= new EdgeIndex(edgesOf(this.rings), this.cap.center);
    return this.#edges;
  }

  /** For a point on the boundary, the answer is arbitrary. */
  surrounds(point: Point): boolean {
    const isNear = capsMeet(this.#capOfRings, { center: point, radius: 0 });
    return (isNear && this.#ringsAround(point).length % 2 === 1) !== this.#isInverted;
  }

  /** Whether any of it, boundary included, is within the distance of the point. */
  reaches(point: Point, distance: number): boolean {
    if (!capsMeet(this.cap, { center: point, radius: distance })) return false;
    return this.surrounds(point) || this.edges.reaches(point, distance);
  }

  // The inside of a polygon is all one piece. So unless this boundary runs through it, it lies wholly inside this polygon
  // or wholly outside, and any one of its points tells which.

  contains(other: Polygon): boolean {
    return capsMeet(this.cap, other.cap) && this.surrounds(other.#innerPoint()) && !this.#cutsThrough(other);
  }

  /** Whether they share some area, and not only an edge or a vertex. */
  overlaps(other: Polygon): boolean {
    return capsMeet(this.cap, other.cap) && (this.surrounds(other.#innerPoint()) || this.#cutsThrough(other));
  }

  /** Cuts the edges where they meet the boundary, and tells whether any piece lies on one of the given sides of it. */
  hasPiece(edges: readonly Edge[], ...sides: readonly Side[]): boolean {
    let clearEnd: Point | undefined;
    for (const edge of edges) {
      const cuts = this.edges.nearEdge(edge).flatMap((own) => meetingsOf(edge, own));
      // A run of edges that never meets the boundary is all on the side that its first one is.
      const isSettled = cuts.length === 0 && edge.from === clearEnd;
      clearEnd = cuts.length === 0 ? edge.to : undefined;
      if (!isSettled && middlesOfPieces(edge, cuts).some((point) => sides.includes(this.#sideOf(point)))) return true;
    }
    return false;
  }

  /** Throws unless its rings are simple, do not cross, and make one shell with holes in it. */
  *validate(): Sliced {
    const holesOnShell = new Set<number>();
    const { edges } = this.edges;
    let pairsLeft = EDGE_PAIRS.spare + EDGE_PAIRS.perEdge * edges.length;
    for (const edge of edges) {
      yield;
      const near = this.edges.nearEdge(edge);
      pairsLeft -= near.length;
      if (pairsLeft < 0) throw tooIntricate();
      for (const other of near) {
        if (other === edge || other.chain < edge.chain) continue;
        if (other.to !== edge.from && other.from !== edge.to && crossingOf(edge, other)) {
          throw badGeometry('Loop is not valid: two of its edges cross');
        }
        const sharesStart = edge.from.equals(other.from);
        if (sharesStart ? edge.to.equals(other.to) : edge.from.equals(other.to) && edge.to.equals(other.from)) {
          throw badGeometry('Polygon is not valid: it has the same edge twice');
        }
        if (!sharesStart) continue;
        if (edge.chain === other.chain) throw badGeometry('Loop is not valid: it has duplicate vertices');
        if (edge.chain > 0) continue;
        if (holesOnShell.has(other.chain)) {
          throw badGeometry('Interior polygon loop shares more than one vertex with the exterior loop');
        }
        holesOnShell.add(other.chain);
      }
    }
    for (let hole = 1; hole < this.rings.length; hole++) {
      yield;
      const around = pointsBeside(this.rings[hole] as Point[])
        .map((point) => this.#ringsAround(point))
        .find((rings) => rings.includes(hole));
      if (around && !(around.length === 2 && around.includes(0))) {
        throw badGeometry('Secondary loops must be holes in the first, and cannot be nested');
      }
    }
  }

  #ringsAround(point: Point): number[] {
    this.#finder ??= ringFinder(this.rings, this.#capOfRings);
    return this.#finder.ringsAround(point);
  }

  #sideOf(point: Point): Side {
    if (this.edges.reaches(point, TOUCHING_RADIANS)) return 'along';
    return this.surrounds(point) ? 'inside' : 'outside';
  }

  #cutsThrough(other: Polygon): boolean {
    return other.hasPiece(this.edges.nearCap(other.cap), 'inside');
  }

  #innerPoint(): Point {
    const beside = pointsBeside(this.rings[0] as Point[]);
    return beside.find((point) => this.surrounds(point)) ?? (beside[0] as Point);
  }
}

/** A point just to each side of the middle of a ring's first edge. */
function pointsBeside(ring: readonly Point[]): Point[] {
  const [from, to] = ring as [Point, Point];
  const { vector: middle } = midpointOf(from, to);
  const step = from
    .pointCross(to)
    .vector.normalize()
    .mul(4 * TOUCHING_RADIANS);
  return [middle.add(step), middle.sub(step)].map((vector) => s2.Point.fromVector(vector));
}
