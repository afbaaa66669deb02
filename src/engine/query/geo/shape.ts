import type { Sliced } from '../../base/structures/sliced.js';
import { allow } from '../effort.js';
import { type Edge, EdgeIndex, edgesOf, meetingsOf } from './edges.js';
import type { Polygon } from './polygon.js';
import { antipodeOf, type Cap, capAround, capsMeet, distanceToLine, type Point, TOUCHING_RADIANS } from './sphere.js';

/** The effort that a real shape needs for each vertex, to be checked and to be compared with another. */
const STEPS_PER_VERTEX = 400;

/** Any geometry on the sphere, as the points, lines and polygons that it is made of. */
export class Shape {
  readonly vertexCount: number;
  #cap: Cap | undefined;
  #strokes: EdgeIndex | undefined;

  /** @param isWound Whether a polygon of it may be larger than a hemisphere, which only a query's may. */
  constructor(
    readonly points: readonly Point[],
    readonly lines: readonly Point[][] = [],
    readonly polygons: readonly Polygon[] = [],
    readonly isWound = false,
  ) {
    this.vertexCount = this.#chains.reduce((count, { length }) => count + length, 0);
  }

  get cap(): Cap {
    const [first] = this.polygons;
    if (first && this.points.length + this.lines.length + this.polygons.length === 1) return first.cap;
    this.#cap ??= capAround(this.#chains.flat());
    return this.isWound ? { ...this.#cap, radius: Math.PI } : this.#cap;
  }

  /** Gives the test under way the effort that a shape of this size needs. */
  allowEffort(): void {
    allow(STEPS_PER_VERTEX * this.vertexCount);
  }

  *validate(): Sliced {
    for (const polygon of this.polygons) yield* polygon.validate();
  }

  /** Whether any of it is within the distance of the point. */
  reaches(point: Point, distance: number): boolean {
    if (!capsMeet(this.cap, { center: point, radius: distance })) return false;
    return this.#strokeIndex?.reaches(point, distance) || this.polygons.some((each) => each.reaches(point, distance));
  }

  /** Zero from inside a polygon. */
  distanceFrom(point: Point): number {
    if (this.polygons.some((polygon) => polygon.surrounds(point))) return 0;
    return this.#chains.reduce((least, chain) => Math.min(least, distanceToLine(point, chain)), Math.PI);
  }

  /** Its farthest point from the centre is its nearest to the centre's antipode. */
  isWithinCap({ center, radius }: Cap): boolean {
    const farthest =
      this.vertexCount === this.points.length
        ? this.points.reduce((most, point) => Math.max(most, center.distance(point)), 0)
        : Math.PI - this.distanceFrom(antipodeOf(center));
    return farthest <= radius + TOUCHING_RADIANS;
  }

  /** As in MongoDB, each part of the other must lie within a single one of its polygons. */
  contains(other: Shape): boolean {
    const { polygons } = this;
    return (
      other.points.every((point) => polygons.some((polygon) => polygon.reaches(point, TOUCHING_RADIANS))) &&
      other.lines.every((line) => polygons.some((polygon) => !polygon.hasPiece(edgesOf([line]), 'outside'))) &&
      other.polygons.every((inner) => polygons.some((polygon) => polygon.contains(inner)))
    );
  }

  intersects(other: Shape): boolean {
    return (
      other.points.some((point) => this.reaches(point, TOUCHING_RADIANS)) ||
      (other.vertexCount > other.points.length &&
        (this.points.some((point) => other.reaches(point, TOUCHING_RADIANS)) ||
          this.#meetsLinesOf(other) ||
          other.#meetsLinesOf(this) ||
          this.polygons.some((polygon) => other.polygons.some((each) => polygon.overlaps(each)))))
    );
  }

  #meetsLinesOf({ lines }: Shape): boolean {
    const edges = edgesOf(lines);
    const meetsStroke = (edge: Edge) =>
      this.#strokeIndex?.nearEdge(edge).some((own) => meetingsOf(own, edge).length > 0);
    return edges.some(meetsStroke) || this.polygons.some((polygon) => polygon.hasPiece(edges, 'inside', 'along'));
  }

  /** Each point, line and ring as a list of vertices. */
  get #chains(): Point[][] {
    return [...this.points.map((point) => [point]), ...this.lines, ...this.polygons.flatMap(({ rings }) => rings)];
  }

  /** Of its points and lines. */
  get #strokeIndex(): EdgeIndex | undefined {
    if (this.points.length + this.lines.length === 0) return undefined;
    this.#strokes ??= new EdgeIndex(edgesOf([...this.points.map((point) => [point]), ...this.lines]), this.cap.center);
    return this.#strokes;
  }
}
