import { Doc } from '../../base/bson/document.js';
import { formatValue } from '../../base/bson/format.js';
import { toNumber } from '../../base/bson/numbers.js';
import { Double, isArray, type Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import type { Environment } from '../environment.js';
import { evaluateAlone } from '../expression/compile.js';
import { parseFieldPath, withNested } from '../expression/field-path.js';
import { expectDoc, expectNumeric, expectString } from '../expression/operands.js';
import { badValue } from '../match/operands.js';
import { isTrue } from '../match/parse.js';
import { METADATA_BY_SEARCH } from '../match/search.js';
import { metadataReader } from '../metadata.js';
import type { Nearness } from './batches.js';

/** `$geoNear` is a `$near` on its collection, followed by a stage that writes the distance into each document. */
export interface GeoNear {
  readonly filter: Doc;
  /** It is worked out for each run, since in a `$lookup` it may depend on variables. */
  nearness(): Nearness;
  addFields(doc: Doc): Doc;
}

const PARAMETERS = new Set(
  'near distanceField distanceMultiplier includeLocs key maxDistance minDistance query spherical uniqueDocs'.split(' '),
);

export function compileGeoNear(argument: Value, env: Environment): GeoNear {
  const spec = expectDoc(argument, 10065, 'the specification of $geoNear');
  for (const [name] of spec.fields) {
    if (name === 'num' || name === 'limit') {
      throw new CommandError(name === 'num' ? 50857 : 50858, `$geoNear has no '${name}'. Use a $limit stage instead`);
    }
    if (!PARAMETERS.has(name)) throw badValue(`Unknown argument to $geoNear: ${formatValue(name)}`);
  }
  const origin = spec.get('near');
  if (origin === undefined) throw new CommandError(5860400, "$geoNear requires a 'near' argument");
  const key = spec.get('key');
  if (key === '') throw badValue("$geoNear parameter 'key' cannot be the empty string");
  const field = key === undefined ? undefined : expectString(key, 'TypeMismatch', "the 'key' of $geoNear");

  function limit(name: string): Value | undefined {
    const given = spec.get(name);
    const value = given === undefined ? undefined : evaluateAlone(given, env, 7555701);
    return given === undefined ? undefined : nonNegative(value, name);
  }

  return {
    filter: expectDoc(spec.get('query') ?? Doc.EMPTY, 'TypeMismatch', "the 'query' of $geoNear"),
    addFields: compileAddedFields(spec),
    nearness() {
      const near = evaluateAlone(origin, env, 5860402);
      if (!(near instanceof Doc || isArray(near))) {
        throw new CommandError(5860401, '$geoNear requires near argument to be a GeoJSON object or a legacy point');
      }
      const operator = isTrue(spec.get('spherical') ?? false) ? '$nearSphere' : '$near';
      const operators = { [operator]: near, $minDistance: limit('minDistance'), $maxDistance: limit('maxDistance') };
      return { field, operators: Doc.from(operators) };
    },
  };
}

function nonNegative(value: Value | undefined, name: string): Double {
  const number = toNumber(expectNumeric(value, 'TypeMismatch', `the '${name}' of $geoNear`));
  if (!(number >= 0)) throw badValue(`${name} must be nonnegative`);
  return new Double(number);
}

function compileAddedFields(spec: Doc): (doc: Doc) => Doc {
  const [distanceField, locationField] = [spec.get('distanceField'), spec.get('includeLocs')];
  if (distanceField === undefined) throw new CommandError(25278, "$geoNear requires a 'distanceField' argument");
  const distancePath = parseFieldPath(expectString(distanceField, 16606, "the 'distanceField' of $geoNear"));
  const locationPath =
    locationField === undefined
      ? undefined
      : parseFieldPath(expectString(locationField, 16607, "the 'includeLocs' of $geoNear"));
  const multiplier = nonNegative(spec.get('distanceMultiplier') ?? 1, 'distanceMultiplier').value;
  const distanceOf = metadataReader('geoNearDistance', METADATA_BY_SEARCH.$near);
  const locationOf = metadataReader('geoNearPoint', METADATA_BY_SEARCH.$near);
  return (doc) => {
    const measured = withNested(doc, distancePath, new Double((distanceOf(doc) as Double).value * multiplier));
    return locationPath ? withNested(measured, locationPath, locationOf(doc)) : measured;
  };
}
