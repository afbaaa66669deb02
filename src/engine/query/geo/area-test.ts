import type { Value } from '../../base/bson/value.js';
import { runToEnd } from '../../base/structures/sliced.js';
import type { Area, AreaOperator } from './area.js';
import { type Location, locationIn, shapeOf } from './location.js';
import { isBadGeometry } from './plane.js';
import { Shape } from './shape.js';
import { capsMeet, isOnGlobe, TOUCHING_RADIANS, toPoint } from './sphere.js';

type LocationTest = (location: Location) => boolean;

/** The test that `$geoWithin` or `$geoIntersects` makes of one value. */
export function areaTest(operator: AreaOperator, area: Area): (value: Value | undefined) => boolean {
  const test = locationTest(operator, area);
  return (value) => {
    const location = locationIn(value);
    return location !== undefined && test(location);
  };
}

function locationTest(operator: AreaOperator, area: Area): LocationTest {
  switch (area.kind) {
    case 'flat':
      return (location) => !(location instanceof Shape) && area.holds(location);
    case 'cap':
      // MongoDB accepts a circle for `$geoIntersects`, and finds nothing.
      return operator === '$geoWithin' ? capTest(area) : () => false;
    case 'shape':
      return shapeTest(operator, area.shape);
  }
}

function capTest({ center, radius }: Extract<Area, { kind: 'cap' }>): LocationTest {
  const cap = { center: toPoint(center), radius };
  return (location) => {
    if (location instanceof Shape) return capsMeet(cap, location.cap) && location.isWithinCap(cap) && isValid(location);
    return isOnGlobe(location) && cap.center.distance(toPoint(location)) <= radius + TOUCHING_RADIANS;
  };
}

function shapeTest(operator: AreaOperator, shape: Shape): LocationTest {
  const relates = (other: Shape) => (operator === '$geoWithin' ? shape.contains(other) : shape.intersects(other));
  return (location) => {
    if (!(location instanceof Shape || isOnGlobe(location))) return false;
    const other = shapeOf(location);
    if (!capsMeet(shape.cap, other.cap)) return false;
    return relates(other) && (other.polygons.length === 0 || isValid(other));
  };
}

function isValid(shape: Shape): boolean {
  try {
    runToEnd(shape.validate());
    return true;
  } catch (error) {
    if (isBadGeometry(error)) return false;
    throw error;
  }
}
