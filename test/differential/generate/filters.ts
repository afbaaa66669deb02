import type { Random } from '../../../src/cli/verify/random.js';
import { maybe, name, number, objectOf, path, regex, scalar, several, small, value, weighted } from './values.js';

const TYPES = [
  'number',
  'int',
  'long',
  'double',
  'decimal',
  'string',
  'array',
  'object',
  'null',
  'bool',
  'date',
  2,
  16,
];
const TYPED_PATHS = ['n', 's', 'd', 'o.a', 'list', 'list.0', 'nums', 'nums.1', 'rows', 'rows.a', 'rows.b', 'rows.0.a'];
const COMPARISONS = ['$eq', '$ne', '$gt', '$gte', '$lt', '$lte'];

export const anyPath = (random: Random) => (random.chance(0.7) ? path(random) : random.pick(TYPED_PATHS));

const operand = (random: Random) => (random.chance(0.75) ? scalar(random) : value(random, 2));
const operands = (random: Random) => several(random, 0, 4, () => operand(random));

function operator(random: Random, depth) {
  const nested = depth > 0 ? 1 : 0;
  return weighted(
    random,
    [12, () => [random.pick(COMPARISONS), operand(random)]],
    [4, () => [random.pick(['$in', '$nin']), operands(random)]],
    [2, () => ['$exists', random.pick([true, false, 0, 1])]],
    [2, () => ['$type', random.chance(0.8) ? random.pick(TYPES) : several(random, 1, 3, () => random.pick(TYPES))]],
    [1.5, () => ['$size', random.chance(0.9) ? random.between(0, 3) : number(random)]],
    [1.5, () => ['$all', several(random, 0, 2, () => operand(random))]],
    [1.5, () => ['$regex', regex(random)]],
    [1, () => ['$mod', [random.chance(0.8) ? random.pick([2, 3, -2]) : number(random), small(random)]]],
    [1, () => [random.pick(['$bitsAllSet', '$bitsAllClear', '$bitsAnySet', '$bitsAnyClear']), bits(random)]],
    [3 * nested, () => ['$elemMatch', elementCondition(random, depth - 1)]],
    [0.5 * nested, () => ['$all', several(random, 1, 2, () => ({ $elemMatch: elementCondition(random, depth - 1) }))]],
    [2 * nested, () => ['$not', random.chance(0.15) ? regex(random) : operators(random, depth - 1)]],
  );
}

const bits = (random: Random) =>
  random.chance(0.5) ? random.between(0, 7) : several(random, 0, 2, () => random.pick([0, 1, 2, 31, 63, 100]));

const operators = (random: Random, depth = 1) =>
  objectOf(random, 1, random.pick([1, 1, 2]), () => operator(random, depth));

export const condition = (random: Random, depth = 1) =>
  random.chance(0.25) ? operand(random) : operators(random, depth);

/** What `$elemMatch` and `$pull` take. */
export const elementCondition = (random: Random, depth = 0) =>
  random.chance(0.5)
    ? operators(random, depth)
    : objectOf(random, 1, 2, () => [name(random), condition(random, depth)]);

function schema(random: Random, depth) {
  const inner = () => schema(random, depth - 1);
  const nested = depth > 0 ? 1 : 0;
  return objectOf(random, 1, 2, () =>
    weighted(
      random,
      [2, () => ['bsonType', random.pick(TYPES.filter((type) => typeof type === 'string'))]],
      [1, () => ['required', [name(random)]]],
      [1, () => [random.pick(['minimum', 'maximum']), number(random)]],
      [2, () => [random.pick(['min', 'max']) + random.pick(['Length', 'Items', 'Properties']), random.between(0, 2)]],
      [1, () => ['enum', [operand(random)]]],
      [0.5, () => ['pattern', regex(random).pattern]],
      [0.5, () => [random.pick(['uniqueItems', 'additionalProperties']), random.chance(0.5)]],
      [2 * nested, () => ['properties', { [name(random)]: inner() }]],
      [2 * nested, () => [random.pick(['items', 'not']), inner()]],
      [nested, () => [random.pick(['allOf', 'anyOf', 'oneOf', 'items']), several(random, 1, 2, inner)]],
    ),
  );
}

/** `pathOf` picks the fields that it tests. */
export function filter(random: Random, pathOf = anyPath, depth = 2) {
  const field = () => `$${pathOf(random)}`;
  const branches = () => several(random, 1, 3, () => filter(random, pathOf, depth - 1));
  return objectOf(random, 1, random.pick([1, 1, 2]), () =>
    weighted(
      random,
      [12, () => [pathOf(random), condition(random, 2)]],
      [depth, () => [random.pick(['$and', '$or', '$or', '$nor']), branches()]],
      [0.7, () => ['$expr', { [random.pick(COMPARISONS)]: [field(), random.chance(0.3) ? field() : operand(random)] }]],
      [
        0.5,
        () => [
          '$jsonSchema',
          { properties: { [name(random)]: schema(random, 2) }, ...maybe(random, { required: ['a'] }) },
        ],
      ],
    ),
  );
}
