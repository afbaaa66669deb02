import { Doc } from '../../base/bson/document.js';
import { isNumeric } from '../../base/bson/numbers.js';
import { isArray, type Value } from '../../base/bson/value.js';
import { runToEnd } from '../../base/structures/sliced.js';
import { checkSystem, parseGeoJson } from './geojson.js';
import { badGeometry, isBadGeometry, type Position, parsePosition } from './plane.js';
import { Shape } from './shape.js';
import { checkOnGlobe, toPoint } from './sphere.js';

/** What a field holds, read as geometry. Single points are the common case, and need no `Shape`. */
export type Location = Position | Shape;

/** Whether it is written as a bare pair of coordinates, and not as GeoJSON. */
export const isLegacyPair = (value: Value | undefined): boolean =>
  isArray(value) || (value instanceof Doc && isNumeric(value.fields[0]?.[1]));

export function parseLocation(value: Value | undefined): Location {
  if (isLegacyPair(value)) return parsePosition(value, 'ignore');
  if (!(value instanceof Doc)) throw badGeometry('geo element must be an array or object');
  return value.get('type') === 'Point' ? parseGeoJsonPoint(value) : runToEnd(parseGeoJson(value));
}

export function parseGeoJsonPoint(geometry: Doc): Position {
  const position = parsePosition(geometry.get('coordinates'), 'ignore');
  checkSystem(geometry);
  checkOnGlobe(position);
  return position;
}

/** To a query, a value that is no valid geometry is just one that does not match. */
export function locationIn(value: Value | undefined): Location | undefined {
  // Each number of a pair is offered too, and so is an array of pairs. Errors are too slow to tell those apart.
  if (isArray(value) ? !isNumeric(value[0]) : !(value instanceof Doc)) return undefined;
  try {
    const location = parseLocation(value);
    if (!(location instanceof Shape)) return location;
    location.allowEffort();
    return location.isWound ? undefined : location;
  } catch (error) {
    if (isBadGeometry(error)) return undefined;
    throw error;
  }
}

export const shapeOf = (location: Location): Shape =>
  location instanceof Shape ? location : new Shape([toPoint(location)]);
