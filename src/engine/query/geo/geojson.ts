import { Doc } from '../../base/bson/document.js';
import { formatValue } from '../../base/bson/format.js';
import { isArray, type Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import { GEOMETRY_BYTES_MAX } from '../../base/limits.js';
import { ITEMS_PER_STEP, type Sliced } from '../../base/structures/sliced.js';
import { badGeometry, parsePosition } from './plane.js';
import { Polygon } from './polygon.js';
import { Shape } from './shape.js';
import { antipodeOf, type Point, toPoint } from './sphere.js';

const USUAL_SYSTEMS = new Set<Value | undefined>(['urn:ogc:def:crs:OGC:1.3:CRS84', 'EPSG:4326']);
const WOUND_SYSTEM = 'urn:x-mongodb:crs:strictwinding:EPSG:4326';

interface Parts {
  readonly points: Point[];
  readonly lines: Point[][];
  readonly polygons: Polygon[];
}

/** Checks all that takes time in proportion to the size. `Polygon.validate` checks the rest. */
export function* parseGeoJson(geometry: Doc): Sliced<Shape> {
  if (geometry.byteLength > GEOMETRY_BYTES_MAX) {
    throw new CommandError('Overflow', `A geometry may have at most ${GEOMETRY_BYTES_MAX} bytes`);
  }
  const parts: Parts = { points: [], lines: [], polygons: [] };
  const isCollection = geometry.get('type') === 'GeometryCollection';
  const members = isCollection ? listOf(geometry.get('geometries'), 'GeometryCollection geometries', 1) : [geometry];
  let isAnyWound = false;
  for (const member of members) {
    if (!(member instanceof Doc)) throw badGeometry('Each member of a GeometryCollection must be an object');
    const isWound = checkSystem(member) === 'wound';
    yield* addParts(member, isWound, parts);
    isAnyWound ||= isWound;
  }
  return new Shape(parts.points, parts.lines, parts.polygons, isAnyWound);
}

function* addParts(geometry: Doc, isWound: boolean, { points, lines, polygons }: Parts): Sliced {
  const type = geometry.get('type');
  const coordinates = geometry.get('coordinates');
  const isMulti = typeof type === 'string' && type.startsWith('Multi');
  for (const part of isMulti ? listOf(coordinates, `${type} coordinates`, 1) : [coordinates]) {
    if (type === 'Point') points.push(toPoint(parsePosition(part, 'ignore')));
    else if (type === 'MultiPoint') points.push(parseVertex(part));
    else if (type === 'LineString' || type === 'MultiLineString') lines.push(yield* parseLine(part));
    else if (type === 'Polygon' || type === 'MultiPolygon') polygons.push(yield* parsePolygon(part, isWound));
    else if (type === 'GeometryCollection') throw badGeometry('GeometryCollections cannot be nested');
    else throw badGeometry(`unknown GeoJSON type: ${formatValue(type)}`);
    if (isMulti) yield;
  }
}

/** In the wound coordinate system, the order of a polygon's vertices says which side of them is inside. */
export function checkSystem(geometry: Doc): 'usual' | 'wound' {
  const system = geometry.get('crs');
  if (system === undefined) return 'usual';
  const properties = system instanceof Doc && system.get('type') === 'name' ? system.get('properties') : undefined;
  const name = properties instanceof Doc ? properties.get('name') : undefined;
  if (USUAL_SYSTEMS.has(name)) return 'usual';
  if (name !== WOUND_SYSTEM) throw badGeometry(`Unknown GeoJSON CRS: ${formatValue(system)}`);
  if (geometry.get('type') !== 'Polygon') throw badGeometry('Strict winding order is only supported by Polygon');
  return 'wound';
}

function listOf(value: Value | undefined, what: string, lengthMin: number): readonly Value[] {
  if (!isArray(value)) throw badGeometry(`${what} must be an array`);
  if (value.length < lengthMin) throw badGeometry(`${what} must have at least ${lengthMin} element`);
  return value;
}

const parseVertex = (value: Value | undefined): Point =>
  toPoint(parsePosition(listOf(value, 'GeoJSON coordinates', 0), 'ignore'));

/** Leaves out a vertex that repeats the one before it. */
function* parseVertices(value: Value | undefined): Sliced<Point[]> {
  const vertices: Point[] = [];
  for (const given of listOf(value, 'GeoJSON coordinates', 0)) {
    const vertex = parseVertex(given);
    const last = vertices.at(-1);
    if (last?.equals(vertex)) continue;
    if (last && antipodeOf(vertex).equals(last)) {
      throw badGeometry('An edge cannot join two points that are opposite each other');
    }
    if (vertices.push(vertex) % ITEMS_PER_STEP === 0) yield;
  }
  return vertices;
}

function* parseLine(value: Value | undefined): Sliced<Point[]> {
  const vertices = yield* parseVertices(value);
  if (vertices.length < 2) throw badGeometry('GeoJSON LineString must have at least 2 vertices');
  return vertices;
}

function* parsePolygon(value: Value | undefined, isWound: boolean): Sliced<Polygon> {
  const rings: Point[][] = [];
  for (const given of listOf(value, 'Polygon coordinates', 1)) {
    const ring = yield* parseVertices(given);
    const [first] = ring;
    if (!first?.equals(ring.at(-1) as Point)) {
      throw badGeometry('Loop is not closed, first vertex does not equal last vertex');
    }
    if (ring.length < 4) throw badGeometry('Loop must have at least 3 different vertices');
    ring[ring.length - 1] = first;
    rings.push(ring);
    yield;
  }
  if (isWound && rings.length > 1) throw badGeometry('Only one simple loop is allowed in a big polygon');
  return new Polygon(rings, isWound);
}
