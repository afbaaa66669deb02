import type { Random } from '../../../src/cli/verify/random.js';
import { computation, expression } from './expressions.js';
import { anyPath, condition, elementCondition, filter } from './filters.js';
import { direction, maybe, name, objectOf, path, several, small, weighted } from './values.js';

const OPERATIONS = ['insert', 'update', 'replace', 'delete', 'drop', 'invalidate'];

const fieldPath = (random: Random) =>
  random.chance(0.8) ? path(random, false) : random.pick(['o.a', 'rows.a', 'rows.b', 'n']);

/** The `_id` comes last, so that no two documents tie. */
export const sort = (random: Random) => ({
  ...objectOf(random, 1, random.pick([1, 1, 2]), () => [anyPath(random), direction(random)]),
  _id: 1,
});

/** A stage that reshapes the document at `root`. */
export function reshaping(random: Random, root = '') {
  const target = () => root + fieldPath(random);
  const computed = () => (random.chance(0.1) ? '$$REMOVE' : expression(random, { depth: 1, root }));
  return weighted(
    random,
    [3, () => ({ $set: objectOf(random, 1, 2, () => [target(), computed()]) })],
    [2, () => ({ $unset: several(random, 1, 2, target) })],
    [2, () => ({ $project: objectOf(random, 1, 3, () => [target(), random.chance(0.7) ? 1 : computed()]) })],
    [1, () => ({ $project: objectOf(random, 1, 2, () => [target(), 0]) })],
    [1, () => ({ $replaceWith: { $mergeObjects: [{ _id: '$_id' }, expression(random, { kind: 'object', root })] } })],
  );
}

export function findProjection(random: Random) {
  const shown = random.pick([0, 1]);
  const slice = () => (random.chance(0.5) ? small(random) : [small(random), random.between(1, 2)]);
  const listed = () => random.pick(['a', 'b', 'list', 'nums', 'rows']);
  const projection = objectOf(random, 1, 3, () =>
    weighted(
      random,
      [6, () => [random.chance(0.9) ? fieldPath(random) : path(random), random.chance(0.97) ? shown : 1 - shown]],
      [2, () => [random.chance(0.5) ? listed() : fieldPath(random), { $slice: slice() }]],
      [1, () => [listed(), { $elemMatch: elementCondition(random) }]],
      [shown, () => [fieldPath(random), expression(random, { depth: 1 })]],
    ),
  );
  if (random.chance(0.85)) return { filter: {}, projection: { ...projection, ...maybe(random, { _id: 0 }, 0.2) } };
  const [array, tested] = random.pick([
    ['nums', 'nums'],
    ['rows', 'rows.a'],
  ]);
  return {
    filter: { [tested]: { [random.pick(['$gt', '$lte', '$eq'])]: small(random) } },
    projection: { [`${array}.$`]: 1 },
  };
}

function accumulator(random: Random) {
  const input = expression(random, { kind: random.pick(['any', 'number']), depth: 0 });
  return weighted(
    random,
    [8, () => ({ [random.pick(['$sum', '$avg', '$min', '$max', '$first', '$last', '$push'])]: input })],
    [1, () => ({ [random.pick(['$firstN', '$lastN'])]: { input, n: 2 } })],
    [1, () => ({ [random.pick(['$top', '$bottom'])]: { output: input, sortBy: { n: direction(random), _id: 1 } } })],
    [1, () => random.pick([{ $count: {} }, { $mergeObjects: '$o' }])],
  );
}

function windowing(random: Random) {
  const bounds = random.pick([
    ['unbounded', 'current'],
    [-1, 1],
    [1, 2],
    [-2, 'unbounded'],
  ]);
  const input = `$${random.pick(['i', 's', 'd'])}`;
  const w = weighted(
    random,
    [4, () => ({ [random.pick(['$push', '$first', '$last'])]: input, window: { documents: bounds } })],
    [2, () => ({ [random.pick(['$min', '$max'])]: random.pick(['$s', '$d']), window: { documents: bounds } })],
    [
      2,
      () =>
        random.pick([{ $documentNumber: {} }, { $locf: input }, { $shift: { output: input, by: direction(random) } }]),
    ],
  );
  return { ...maybe(random, { partitionBy: { $type: '$c' } }), sortBy: { _id: direction(random) }, output: { w } };
}

const join = (random: Random) => ({
  from: 'reads',
  localField: fieldPath(random),
  foreignField: fieldPath(random),
  as: 'joined',
});

export function aggregation(random: Random) {
  const listed = () => `$${random.pick(['a', 'b', 'a.b', 'list', 'rows'])}`;
  const unwind = () => ({
    path: listed(),
    preserveNullAndEmptyArrays: random.chance(0.5),
    ...maybe(random, { includeArrayIndex: 'at' }),
  });
  const stage = () =>
    weighted(
      random,
      [2, () => ({ $match: filter(random) })],
      [4, () => reshaping(random)],
      [1, () => ({ [random.pick(['$skip', '$limit'])]: random.between(1, 6) })],
    );
  const results = () => objectOf(random, 1, 2, () => [name(random), accumulator(random)]);
  const ending = weighted(
    random,
    [2, () => []],
    [2, () => [{ $unwind: unwind() }]],
    [
      4,
      () => [
        { $group: { _id: random.pick([null, '$s', '$d', { s: '$s', t: '$t' }, { $type: '$a' }]), ...results() } },
        { $sort: { _id: 1 } },
      ],
    ],
    [1, () => [{ $bucket: { groupBy: '$n', boundaries: [0, 2, 5], default: 'other', output: results() } }]],
    [0.5, () => [{ $count: 'count' }]],
    [1, () => [{ $bucketAuto: { groupBy: random.pick(['$s', '$d']), buckets: random.between(1, 4) } }]],
    [1.5, () => [{ $setWindowFields: windowing(random) }, { $project: { w: 1 } }, { $sort: { _id: 1 } }]],
    [
      1.5,
      () => [{ $lookup: join(random) }, { $project: { joined: { $sortArray: { input: '$joined._id', sortBy: 1 } } } }],
    ],
  );
  return [{ $sort: { _id: 1 } }, ...several(random, ending.length > 0 ? 0 : 1, 2, stage), ...ending];
}

/** It reads nothing that two servers give differently, such as a time or a token. */
export function streamPipeline(random: Random) {
  const image = () => random.pick(['fullDocument.', 'fullDocument.', 'fullDocumentBeforeChange.']);
  const eventPath = () =>
    random.chance(0.85)
      ? image() + anyPath(random)
      : random.pick(['documentKey._id', 'updateDescription.updatedFields.n', 'updateDescription.removedFields']);
  const operation = () => random.pick(OPERATIONS);
  const envelope = () =>
    weighted(
      random,
      [3, () => ({ operationType: operation() })],
      [3, () => ({ operationType: { [random.pick(['$in', '$nin'])]: several(random, 1, 3, operation) } })],
      [1, () => ({ operationType: { [random.pick(['$ne', '$gt', '$lte'])]: operation() } })],
      [
        1,
        () => ({
          'ns.coll': random.pick(['events', 'other', { $regex: '^ev' }, { $exists: false }, { $ne: 'events' }]),
        }),
      ],
      [2, () => ({ 'documentKey._id': random.chance(0.5) ? small(random) : condition(random) })],
    );
  const clause = () => (random.chance(0.5) ? envelope() : filter(random, eventPath, 1));
  const stage = () =>
    weighted(
      random,
      [4, () => ({ $match: clause() })],
      [2, () => ({ $match: { [random.pick(['$and', '$or', '$nor'])]: [clause(), clause()] } })],
      [3, () => reshaping(random, image())],
      [1, () => ({ $addFields: { computed: computation(random, image()) } })],
      [0.5, () => ({ $redact: { $cond: [{ $isNumber: `$${name(random)}` }, '$$PRUNE', '$$DESCEND'] } })],
    );
  return several(random, 1, 3, stage);
}
