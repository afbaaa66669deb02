import { Doc } from '../../base/bson/document.js';
import { formatValue } from '../../base/bson/format.js';
import { isNumeric, toNumber } from '../../base/bson/numbers.js';
import type { Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import { FLAT_CORNERS_MAX } from '../../base/limits.js';
import { runToEnd, type Sliced } from '../../base/structures/sliced.js';
import { parseGeoJson } from './geojson.js';
import { isLegacyPair, shapeOf } from './location.js';
import {
  type Box,
  badGeometry,
  boxAround,
  flatDistance,
  isInBox,
  isInFlatPolygon,
  membersOf,
  type Position,
  parsePosition,
} from './plane.js';
import type { Shape } from './shape.js';
import { checkOnGlobe } from './sphere.js';

export type AreaOperator = '$geoWithin' | '$geoIntersects';

/** The operand of `$geoWithin` or `$geoIntersects`. */
export type Area =
  | { readonly kind: 'flat'; readonly bounds: Box; readonly holds: (position: Position) => boolean }
  | { readonly kind: 'cap'; readonly center: Position; readonly radius: number }
  | { readonly kind: 'shape'; readonly shape: Shape };

/** A filter is parsed for its plan and again for its test, and a large shape is costly to check. */
const parsedShapes = new WeakMap<Doc, Shape | CommandError>();

export function parseArea(operator: AreaOperator, operand: Value): Area {
  if (!(operand instanceof Doc)) throw badGeometry('geometry must be an object');
  const [specifier, extra] = operand.fields.filter(([name]) => name !== '$uniqueDocs');
  if (!specifier) throw badGeometry("geo query doesn't have any geometry");
  if (extra) throw badGeometry(`geo query has more than one geometry: ${formatValue(extra[0])}`);
  const area = parseSpecifier(...specifier);
  const isSupported =
    operator === '$geoIntersects' ? area.kind !== 'flat' : area.kind !== 'shape' || area.shape.polygons.length > 0;
  if (!isSupported) throw badGeometry(`${operator} not supported with provided geometry: ${formatValue(operand)}`);
  return area;
}

function parseSpecifier(name: string, value: Value): Area {
  const members = membersOf(value);
  if (!members) throw badGeometry(`geo query operand ${formatValue(name)} must be an array or object`);
  switch (name) {
    case '$box': {
      const bounds = boxAround([parsePosition(members[0], 'refuse'), parsePosition(members[1], 'refuse')]);
      return { kind: 'flat', bounds, holds: (position) => isInBox(position, bounds) };
    }
    case '$center': {
      const { center, radius } = parseCircle(members);
      const bounds = boxAround([-radius, radius].map((offset) => ({ x: center.x + offset, y: center.y + offset })));
      return { kind: 'flat', bounds, holds: (position) => flatDistance(position, center) <= radius };
    }
    case '$polygon': {
      const corners = members.map((corner) => parsePosition(corner, 'refuse'));
      if (corners.length < 3) throw badGeometry('Polygon must have at least 3 points');
      if (corners.length > FLAT_CORNERS_MAX) throw badGeometry(`$polygon may have at most ${FLAT_CORNERS_MAX} points`);
      const bounds = boxAround(corners);
      return { kind: 'flat', bounds, holds: (each) => isInBox(each, bounds) && isInFlatPolygon(each, corners) };
    }
    case '$centerSphere': {
      const circle = parseCircle(members);
      checkOnGlobe(circle.center);
      return { kind: 'cap', ...circle };
    }
    case '$geometry':
      return {
        kind: 'shape',
        shape: isLegacyPair(value) ? shapeOf(parsePosition(value, 'ignore')) : runToEnd(shapeIn(value as Doc)),
      };
    default:
      throw badGeometry(`unknown geo specifier: ${formatValue(name)}`);
  }
}

function parseCircle([center, radius, extra]: readonly Value[]): { center: Position; radius: number } {
  if (!isNumeric(radius) || !(toNumber(radius) >= 0)) throw badGeometry('Radius must be a non-negative number');
  if (extra !== undefined) throw badGeometry('Only 2 fields allowed for circular region');
  return { center: parsePosition(center, 'refuse'), radius: toNumber(radius) };
}

/** Reads and checks a query's shape ahead of `parseArea`. */
export function* prepareShape(geometry: Doc): Sliced {
  yield* geometry.decodeInSlices();
  try {
    if (!isLegacyPair(geometry)) yield* shapeIn(geometry);
  } catch (error) {
    if (!(error instanceof CommandError)) throw error;
    // It may be no query's shape after all, so only the parser can say that it is wrong.
    parsedShapes.set(geometry, error);
  }
}

/** Apply compiles the filters of partial indexes and of validators, so no clock has a say in this. */
function* shapeIn(geometry: Doc): Sliced<Shape> {
  const known = parsedShapes.get(geometry);
  if (known instanceof CommandError) throw known;
  if (known) return known;
  const shape = yield* parseGeoJson(geometry);
  yield* shape.validate();
  parsedShapes.set(geometry, shape);
  return shape;
}
