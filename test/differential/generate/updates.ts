import type { Random } from '../../../src/cli/verify/random.js';
import { anyPath, condition, elementCondition, filter } from './filters.js';
import { reshaping } from './pipelines.js';
import {
  array,
  direction,
  maybe,
  name,
  number,
  object,
  objectOf,
  path,
  several,
  small,
  value,
  weighted,
} from './values.js';

const NUMERIC_PATHS = ['n', 'm', 'i', 'nums.0', 'nums.$[]', 'rows.0.a', 'rows.$[].a', 'fresh', 'fresh.a'];
const ARRAY_PATHS = ['list', 'list', 'nums', 'rows', 'fresh'];
const ANY_PATHS = ['n', 's', 'o.a', 'o.z', 'list.1', 'list.5', 'list.$[]', 'rows.$[].b', 'fresh.a.b', 'zed', '_id'];

const pushed = (random: Random) =>
  random.chance(0.4)
    ? value(random)
    : {
        $each: array(random),
        ...maybe(random, { $position: small(random) }, 0.3),
        ...maybe(random, { $slice: small(random) }, 0.3),
        ...maybe(
          random,
          { $sort: random.chance(0.5) ? direction(random) : { [name(random)]: direction(random) } },
          0.3,
        ),
      };

/** For each operator, the paths that suit it and a maker of its operand. */
const OPERATORS = Object.entries({
  '$set $set $setOnInsert $min $max': [ANY_PATHS, (random) => value(random, 2)],
  '$set $unset': [ANY_PATHS, value],
  '$inc $mul': [NUMERIC_PATHS, (random) => (random.chance(0.97) ? number(random) : value(random))],
  $bit: [NUMERIC_PATHS, (random) => ({ [random.pick(['and', 'or', 'xor'])]: random.pick([1, 6, -1, 3n]) })],
  $rename: [['n', 's', 'o.a', 'absent'], (random) => random.pick([path(random), 'fresh', 'fresh.a', 'o.z', 't'])],
  $push: [ARRAY_PATHS, pushed],
  $addToSet: [ARRAY_PATHS, (random) => (random.chance(0.5) ? value(random) : { $each: array(random) })],
  $pop: [ARRAY_PATHS, direction],
  $pull: [ARRAY_PATHS, (random) => (random.chance(0.4) ? value(random) : elementCondition(random))],
  $pullAll: [ARRAY_PATHS, array],
});

function modifiers(random: Random, pathOf?) {
  return objectOf(random, 1, pathOf ? 1 : random.pick([1, 2, 3]), () => {
    const [names, [paths, operand]] = random.pick(OPERATORS);
    const target = pathOf ?? (() => (random.chance(0.7) ? random.pick(paths) : path(random)));
    return [
      random.pick(names.split(' ')),
      objectOf(random, 1, random.pick([1, 1, 2]), () => [target(), operand(random)]),
    ];
  });
}

function positional(random: Random) {
  const comparison = { [random.pick(['$gt', '$lte', '$eq'])]: small(random) };
  const [q, target] = random.pick([
    [{ nums: comparison }, 'nums.$'],
    [{ 'rows.a': comparison }, `rows.$.${name(random)}`],
    [{ rows: { $elemMatch: { a: comparison } } }, `rows.$.${name(random)}`],
    [{ list: { $elemMatch: elementCondition(random) } }, 'list.$'],
  ]);
  return { q, u: modifiers(random, () => target) };
}

function filtered(random: Random) {
  const [tested, target] = random.pick([
    ['x', 'nums.$[x]'],
    ['x', 'list.$[x]'],
    ['x.a', `rows.$[x].${name(random)}`],
    ['x', 'a.$[x]'],
  ]);
  return { q: {}, u: modifiers(random, () => target), arrayFilters: [{ [tested]: condition(random) }] };
}

/** One that could match, because MongoDB drops the `_id` of an upsert whose filter it proves false. */
function upsertFilter(random: Random) {
  const tested = () => {
    const operand = value(random);
    return random.pick([
      operand,
      operand,
      { $eq: operand },
      { $in: [operand] },
      { $all: [operand] },
      { $gt: 1 },
      { $exists: false },
    ]);
  };
  const fields = objectOf(random, 0, 2, () => [anyPath(random), tested()]);
  return random.chance(0.8) ? fields : { [random.pick(['$and', '$or'])]: [fields] };
}

/** A statement of the `update` command that touches at most the document with that `_id`. */
export function update(random: Random, _id) {
  const change = () =>
    weighted(
      random,
      [10, () => modifiers(random)],
      [2, () => several(random, 1, 2, () => reshaping(random))],
      [1, () => ({ ...maybe(random, { _id }, 0.3), ...object(random) })],
    );
  const statement = weighted(
    random,
    [10, () => ({ q: {}, u: change() })],
    [0.5, () => ({ q: filter(random, anyPath, 1), u: change() })],
    [1.5, () => ({ q: upsertFilter(random), u: change(), upsert: true })],
    [1.5, () => positional(random)],
    [1.5, () => filtered(random)],
  );
  return { ...statement, q: { _id, ...statement.q } };
}
