import { Doc } from '../../base/bson/document.js';
import { formatValue } from '../../base/bson/format.js';
import { isNumeric, toNumber } from '../../base/bson/numbers.js';
import type { Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import { isLegacyPair, locationIn, parseGeoJsonPoint } from './location.js';
import { badGeometry, flatDistance, membersOf, type Position, parsePosition } from './plane.js';
import { Shape } from './shape.js';
import { EARTH_RADIUS_METERS, isOnGlobe, type Point, toPoint } from './sphere.js';

export const isNearOperator = (name: string | undefined): boolean =>
  name === '$near' || name === '$nearSphere' || name === '$geoNear';

/** A GeoJSON point measures in metres. A bare pair measures in radians on the sphere, or else in its own units. */
type Unit = 'meters' | 'radians' | 'flat';

/** The operand of `$near` or `$nearSphere`: where distances are measured from, and which of them match. */
export class Near {
  /** The origin on the sphere, unless distances are flat. */
  readonly point: Point | undefined;
  /** Units for each radian. */
  readonly scale: number;

  constructor(
    readonly origin: Position,
    readonly unit: Unit,
    readonly distanceMin = 0,
    readonly distanceMax = Number.POSITIVE_INFINITY,
  ) {
    this.point = unit === 'flat' ? undefined : toPoint(origin);
    this.scale = unit === 'meters' ? EARTH_RADIUS_METERS : 1;
  }

  /** `undefined` if the value is no geometry that it can measure. */
  distanceTo(value: Value | undefined): number | undefined {
    const { point, scale } = this;
    const location = locationIn(value);
    if (location instanceof Shape) return point && scale * location.distanceFrom(point);
    if (!point) return location && flatDistance(this.origin, location);
    return location && isOnGlobe(location) ? scale * point.distance(toPoint(location)) : undefined;
  }
}

/** @param operators All that a filter says of the field, beginning with `$near` or `$nearSphere`. */
export function parseNear(operators: Doc): Near {
  const [[operator, operand], ...others] = operators.fields as [Doc['fields'][number]];
  const members = membersOf(operand);
  if (!isNearOperator(operator) || !members) throw badGeometry(`near must be first in: ${formatValue(operators)}`);
  const geometry = operand instanceof Doc ? operand.get('$geometry') : undefined;
  if (geometry !== undefined) {
    if (others.length > 0)
      throw badGeometry(`With $geometry, the distances go inside ${operator}, and nothing beside it`);
    if (!(geometry instanceof Doc)) throw badGeometry(`$near requires geojson point, given ${formatValue(geometry)}`);
    const limits = parseLimits((operand as Doc).with('$geometry', undefined), () => 'BadValue');
    return new Near(parseOrigin(geometry), 'meters', limits.$minDistance, limits.$maxDistance);
  }
  const limits = parseLimits(Doc.of(others).with('$uniqueDocs', undefined), (code) => code);
  if (!isLegacyPair(operand)) {
    return new Near(parseOrigin(operand as Doc), 'meters', limits.$minDistance, limits.$maxDistance);
  }
  // A third number is the greatest distance.
  const third = members.length === 3 && isNumeric(members[2]) ? toNumber(members[2]) : undefined;
  const origin = parsePosition(operand, third === undefined ? 'refuse' : 'ignore');
  const unit = operator === '$nearSphere' ? 'radians' : 'flat';
  return new Near(origin, unit, limits.$minDistance, limits.$maxDistance ?? third);
}

function parseOrigin(geometry: Doc): Position {
  if ((geometry.get('type') ?? 'Point') === 'Point') return parseGeoJsonPoint(geometry);
  throw badGeometry(`invalid point in geo near query $geometry argument: ${formatValue(geometry)}`);
}

/** @param codeFor MongoDB has a code for each mistake only in the form without `$geometry`. */
function parseLimits(limits: Doc, codeFor: (legacyCode: number) => number | 'BadValue') {
  const parsed: { $minDistance?: number; $maxDistance?: number } = {};
  for (const [name, value] of limits.fields) {
    if (name !== '$minDistance' && name !== '$maxDistance') {
      throw new CommandError(codeFor(34413), `invalid argument in geo near query: ${formatValue(name)}`);
    }
    const [notNumber, negative] = name === '$minDistance' ? [16893, 16894] : [16895, 16896];
    if (!isNumeric(value)) throw new CommandError(codeFor(notNumber), `${name} must be a number`);
    const distance = toNumber(value);
    if (!(distance >= 0 && Number.isFinite(distance))) {
      throw new CommandError(codeFor(negative), `${name} must be non-negative`);
    }
    parsed[name] = distance;
  }
  return parsed;
}
