import { type Box, badGeometry, chargeGeometry, clamp, type Position } from './plane.js';
import { s2 } from './s2.js';

/** A point on the unit sphere. Distances between points are angles, in radians. */
export type Point = s2.Point;

/** The points within an angle of a centre. */
export interface Cap {
  readonly center: Point;
  readonly radius: number;
}

/** The one that MongoDB uses. */
export const EARTH_RADIUS_METERS = 6_378_100;

/** Things this close touch. It is about 6 mm on Earth, the size of the smallest cell that MongoDB tells apart. */
export const TOUCHING_RADIANS = 1e-9;

export const isOnGlobe = ({ x, y }: Position): boolean => Math.abs(x) <= 180 && Math.abs(y) <= 90;

export function checkOnGlobe({ x, y }: Position): void {
  if (!isOnGlobe({ x, y })) throw badGeometry(`longitude/latitude is out of bounds, lng: ${x} lat: ${y}`);
}

export function toPoint(position: Position): Point {
  checkOnGlobe(position);
  return s2.Point.fromLatLng(s2.LatLng.fromDegrees(position.y, position.x));
}

export const antipodeOf = ({ x, y, z }: Point): Point => new s2.Point(-x, -y, -z);

/** The distance to the nearest point of a line through the vertices, of which there may be just one. */
export function distanceToLine(from: Point, vertices: Point[]): number {
  chargeGeometry(20 * vertices.length);
  return from.distance(new s2.Polyline(vertices).project(from)[0]);
}

/** A cap that holds the points. If it is less than a hemisphere, it holds the edges and polygons among them too. */
export function capAround(points: readonly Point[]): Cap {
  const [first] = points as [Point];
  if (points.length === 1) return { center: first, radius: 0 };
  const middleOf = (axis: 'x' | 'y' | 'z') => {
    let [low, high] = [1, -1];
    for (const { vector } of points) {
      low = Math.min(low, vector[axis]);
      high = Math.max(high, vector[axis]);
    }
    return (low + high) / 2;
  };
  const center = s2.Point.fromCoords(middleOf('x'), middleOf('y'), middleOf('z'));
  const radius = points.reduce((cap, point) => cap.addPoint(point), s2.Cap.fromPoint(center)).radius();
  return { center, radius: radius < Math.PI / 2 - TOUCHING_RADIANS ? radius : Math.PI };
}

export function capsMeet(a: Cap, b: Cap): boolean {
  chargeGeometry(3);
  return a.center.distance(b.center) <= a.radius + b.radius + TOUCHING_RADIANS;
}

/** The distance to a box of longitudes and latitudes, or infinity if none of it is on the globe. */
export function distanceToBox(from: Position, { low, high }: Box): number {
  if (low.y > 90 || high.y < -90 || low.x > 180 || high.x < -180) return Number.POSITIVE_INFINITY;
  const [south, north] = [Math.max(low.y, -90), Math.min(high.y, 90)];
  // Unless the box is due north or south, its nearest point is on one of the meridians that bound it.
  const meridians = from.x >= low.x && from.x <= high.x ? [from.x] : [low.x, high.x].map((x) => clamp(x, -180, 180));
  const latitudes = [south, (south + north) / 2, north];
  const sides = meridians.map((x) => latitudes.map((y) => toPoint({ x, y })));
  return Math.min(...sides.map((side) => distanceToLine(toPoint(from), side)));
}
