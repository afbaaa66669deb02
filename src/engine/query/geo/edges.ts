import Flatbush from 'flatbush';
import { chargeGeometry } from './plane.js';
import { s2 } from './s2.js';
import { type Cap, distanceToLine, type Point, TOUCHING_RADIANS } from './sphere.js';

/** The shorter arc between two points, which are the same for a lone point. */
export interface Edge {
  readonly from: Point;
  readonly to: Point;
  /** Which line or ring it belongs to. */
  readonly chain: number;
}

export const edgesOf = (chains: readonly (readonly Point[])[]): Edge[] =>
  chains.flatMap((vertices, chain) =>
    vertices.length === 1
      ? [{ from: vertices[0] as Point, to: vertices[0] as Point, chain }]
      : vertices.slice(1).map((to, at) => ({ from: vertices[at] as Point, to, chain })),
  );

export const distanceToEdge = (point: Point, { from, to }: Edge): number =>
  distanceToLine(point, from === to ? [from] : [from, to]);

export const midpointOf = (a: Point, b: Point): Point => s2.Point.fromVector(a.vector.add(b.vector).normalize());

/** Rounding alone can put a point this far to one side of a great circle that it lies on. */
const ROUNDING_RADIANS = 1e-15;

/** Where `edge` passes from one side of the great circle of `other` to the other side, if it does. */
function passage(edge: Edge, other: Edge): Point | undefined {
  const normal = other.from.pointCross(other.to).vector.normalize();
  const [before, after] = [normal.dot(edge.from.vector), normal.dot(edge.to.vector)];
  if (Math.min(before, after) > -ROUNDING_RADIANS || Math.max(before, after) < ROUNDING_RADIANS) return undefined;
  const weighted = edge.from.vector.mul(Math.abs(after)).add(edge.to.vector.mul(Math.abs(before)));
  return s2.Point.fromVector(weighted.normalize());
}

/** Where two edges cross, at a point that is an end of neither. */
export function crossingOf(a: Edge, b: Edge): Point | undefined {
  const onA = passage(a, b);
  const onB = onA && passage(b, a);
  // Two great circles meet twice, on opposite sides of the sphere.
  return onB && onA.vector.dot(onB.vector) > 0 ? onA : undefined;
}

/** Where two edges cross, and the ends of either that touch the other. */
export function meetingsOf(a: Edge, b: Edge): Point[] {
  const endsOn = ({ from, to }: Edge, edge: Edge) =>
    [from, to].filter((end) => distanceToEdge(end, edge) <= TOUCHING_RADIANS);
  const crossing = crossingOf(a, b);
  return [...(crossing ? [crossing] : []), ...endsOn(a, b), ...endsOn(b, a)];
}

/** The middle of each piece that an edge falls into when it is cut at the points. */
export function middlesOfPieces({ from, to }: Edge, cuts: readonly Point[]): Point[] {
  const stops = [from, ...cuts, to]
    .map((point) => ({ point, along: from.distance(point) }))
    .sort((a, b) => a.along - b.along);
  const middles = stops.slice(1).flatMap((stop, at) => {
    const previous = stops[at] as typeof stop;
    return stop.along - previous.along > 2 * TOUCHING_RADIANS ? [midpointOf(previous.point, stop.point)] : [];
  });
  return middles.length > 0 ? middles : [from];
}

type Axis = 'x' | 'y' | 'z';
type Bounds = [minX: number, minY: number, maxX: number, maxY: number];

/** Finds the edges that may be close to something, by their bounds as seen from above the middle of them all. */
export class EdgeIndex {
  readonly #tree: Flatbush;
  readonly #axes: readonly Axis[];

  constructor(
    readonly edges: readonly Edge[],
    middle: Point,
  ) {
    this.#axes = (['x', 'y', 'z'] as const).toSpliced(middle.vector.largestComponent(), 1);
    this.#tree = new Flatbush(edges.length);
    for (const edge of edges) this.#tree.add(...this.#boundsOfEdge(edge));
    this.#tree.finish();
  }

  nearEdge(edge: Edge): Edge[] {
    return this.#search(this.#boundsOfEdge(edge));
  }

  /** In the order of their lines. */
  nearCap({ center, radius }: Cap): Edge[] {
    const places = Uint32Array.from(this.#tree.search(...this.#boundsOf(center, center, radius))).sort();
    chargeGeometry(5 * places.length);
    return Array.from(places, (at) => this.edges[at] as Edge);
  }

  /** Whether any edge comes within the distance of the point. */
  reaches(point: Point, distance: number): boolean {
    const near = this.#search(this.#boundsOf(point, point, distance));
    return near.some((edge) => distanceToEdge(point, edge) <= distance);
  }

  #search(bounds: Bounds): Edge[] {
    const places = this.#tree.search(...bounds);
    chargeGeometry(20 + 5 * places.length);
    return places.map((at) => this.edges[at] as Edge);
  }

  /** An arc bulges out from the straight line between its ends, by less than a quarter of that line's length squared. */
  #boundsOfEdge({ from, to }: Edge): Bounds {
    return this.#boundsOf(from, to, from.vector.sub(to.vector).norm2() / 4 + TOUCHING_RADIANS);
  }

  #boundsOf({ vector: a }: Point, { vector: b }: Point, margin: number): Bounds {
    const [u, v] = this.#axes as [Axis, Axis];
    return [
      Math.min(a[u], b[u]) - margin,
      Math.min(a[v], b[v]) - margin,
      Math.max(a[u], b[u]) + margin,
      Math.max(a[v], b[v]) + margin,
    ];
  }
}
