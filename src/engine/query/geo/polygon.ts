import { s2 } from 's2js';
import { crossingOf, type Edge, EdgeIndex, edgesOf, meetingsOf, middlesOfPieces, midpointOf } from './edges.js';
import { badGeometry } from './plane.js';
import { type Cap, capAround, capsMeet, type Point, TOUCHING_RADIANS } from './sphere.js';

/** The library's index of a polygon costs about as much to build as this many tests of a point cost without it. */
const UNINDEXED_TESTS_MAX = 64;
/** Up to this size, looking at every edge is quicker than that index. */
const UNINDEXED_VERTICES_MAX = 64;

type Side = 'inside' | 'along' | 'outside';

/** An area on the sphere. Whatever is costly about it is worked out when it is first needed. */
export class Polygon {
  readonly cap: Cap;
  #edges: EdgeIndex | undefined;
  #built: { readonly region: s2.Polygon; readonly shell: s2.Loop } | undefined;
  #testCount = 0;

  /**
   * @param rings The shell and then its holes. Each ends with its first vertex.
   * @param isWound Whether the inside is on the left of the shell. Otherwise it is the smaller side.
   */
  constructor(
    readonly rings: readonly Point[][],
    private readonly isWound: boolean,
  ) {
    const cap = capAround(rings[0] as Point[]);
    this.cap = isWound ? { ...cap, radius: Math.PI } : cap;
  }

  get edges(): EdgeIndex {
    this.#edges ??= new EdgeIndex(edgesOf(this.rings), this.cap.center);
    return this.#edges;
  }

  /** Drops what was worked out, which an interruption may have left half built. */
  reset(): void {
    this.#built = undefined;
  }

  /** Builds the indexes that testing many points needs. */
  prepare(): void {
    this.#testCount = UNINDEXED_TESTS_MAX;
    this.edges.reaches(this.cap.center, 0);
    this.surrounds(this.cap.center);
  }

  /** For a point on the boundary, the answer is arbitrary. */
  surrounds(point: Point): boolean {
    if (!capsMeet(this.cap, { center: point, radius: 0 })) return false;
    const { region } = this.#build();
    const isIndexed = ++this.#testCount > UNINDEXED_TESTS_MAX && region.numVertices > UNINDEXED_VERTICES_MAX;
    if (isIndexed) return region.containsPoint(point);
    return region.loops.filter((loop) => loop.bruteForceContainsPoint(point)).length % 2 === 1;
  }

  /** Whether any of it, boundary included, is within the distance of the point. */
  reaches(point: Point, distance: number): boolean {
    if (!capsMeet(this.cap, { center: point, radius: distance })) return false;
    return this.edges.reaches(point, distance) || this.surrounds(point);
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
  validate(): void {
    const holesOnShell = new Set<number>();
    for (const edge of this.edges.edges) {
      for (const other of this.edges.nearEdge(edge)) {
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
    if (this.rings.length === 1) return;
    const { region, shell } = this.#build();
    if (region.loops.some((loop) => loop.depth !== (loop === shell ? 0 : 1))) {
      throw badGeometry('Secondary loops must be holes in the first, and cannot be nested');
    }
  }

  #sideOf(point: Point): Side {
    if (this.edges.reaches(point, TOUCHING_RADIANS)) return 'along';
    return this.surrounds(point) ? 'inside' : 'outside';
  }

  #cutsThrough(other: Polygon): boolean {
    return other.hasPiece(this.edges.nearCap(other.cap), 'inside');
  }

  /** A point just inside its first edge. */
  #innerPoint(): Point {
    const [from, to] = this.rings[0] as [Point, Point];
    const middle = midpointOf(from, to);
    const step = from
      .pointCross(to)
      .vector.normalize()
      .mul(4 * TOUCHING_RADIANS);
    const beside = [middle.vector.add(step), middle.vector.sub(step)].map((vector) => s2.Point.fromVector(vector));
    return beside.find((point) => this.surrounds(point)) ?? middle;
  }

  #build(): { readonly region: s2.Polygon; readonly shell: s2.Loop } {
    if (this.#built) return this.#built;
    const loops = this.rings.map((ring) => {
      const loop = new s2.Loop(ring.slice(0, -1));
      return this.isWound || loop.isNormalized() ? loop : new s2.Loop(ring.slice(1).reverse());
    });
    this.#built = { shell: loops[0] as s2.Loop, region: new s2.Polygon(loops) };
    return this.#built;
  }
}
