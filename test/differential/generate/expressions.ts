import type { Random } from '../../../src/cli/verify/random.js';
import * as values from './values.js';

const { maybe, name, objectOf, several, weighted } = values;

const ZONES = ['UTC', 'Europe/Madrid', 'America/New_York', 'Asia/Kolkata', '+05:30', '-08'];
const UNITS = ['year', 'quarter', 'month', 'week', 'day', 'hour', 'minute', 'second', 'millisecond'];
const DATE_PARTS =
  '$year $month $dayOfMonth $dayOfWeek $dayOfYear $hour $minute $second $millisecond $week $isoWeek $isoWeekYear $isoDayOfWeek';
const FORMATS = ['%Y-%m-%d', '%H:%M:%S.%L', '%j %w %U', '%G-%V-%u', '%z %Z', '%b %B %%'];
const TARGETS = ['int', 'long', 'double', 'decimal', 'string', 'bool', 'date', 'objectId'];

/** For each kind of value, the fields of a document that hold one, and a maker of constants. */
const LEAVES = {
  number: [['n', 'm', 'i'], values.number],
  small: [['i'], values.small],
  string: [['s', 't'], values.string],
  date: [['d', 'e'], values.date],
  storedDate: [['d', 'e'], values.date],
  boolean: [['c', 'n'], (random) => random.chance(0.5)],
  array: [['list', 'nums', 'rows', 'rows.a', 'rows.b'], values.array],
  numbers: [['nums', 'rows.a'], (random) => several(random, 0, 3, () => values.number(random))],
  object: [['o'], values.object],
  any: [['a', 'b', 'c', 'a.a', 'a.b', 'b.a', 'a.b.c', 'o.a', 'absent'], values.value],
};

const zone = ({ random }) => maybe(random, { timezone: random.pick(ZONES) });
const unit = ({ random }) => ({ unit: random.pick(UNITS) });
const weekStart = ({ random }) => maybe(random, { startOfWeek: random.pick(['mon', 'Sunday', 'FRI']) }, 0.3);
const pattern = (of) => ({ input: of('string'), regex: values.regex(of.random) });
const positive = ({ random }) => random.between(1, 3);
const many = (kind) => (of) => several(of.random, 1, 3, () => of(kind));
const taking =
  (...kinds) =>
  (of) =>
    kinds.map((kind) => of(kind));
const searching =
  (...kinds) =>
  (of) => [...taking(...kinds)(of), ...several(of.random, 0, 2, () => of('small'))];

/** For each kind of result, the operators that give it and a maker of their operands. */
const OPERATORS = {
  number: {
    '$add $multiply': many('number'),
    '$subtract $divide $mod': taking('number', 'number'),
    '$abs $ceil $floor $round $trunc $toInt $toLong $toDouble $toDecimal': taking('number'),
    '$round $trunc': taking('number', 'small'),
    '$bitAnd $bitOr $bitXor': (of) => several(of.random, 1, 3, () => ({ $toLong: of('small') })),
    '$sum $avg $min $max': (of) => (of.random.chance(0.5) ? of('numbers') : many('number')(of)),
    '$strLenBytes $strLenCP $binarySize': taking('string'),
    '$indexOfBytes $indexOfCP': searching('string', 'string'),
    $indexOfArray: searching('array', 'any'),
    $strcasecmp: taking('string', 'string'),
    $size: taking('array'),
    $bsonSize: taking('object'),
    $cmp: taking('any', 'any'),
    $subtract: taking('date', 'date'),
    [DATE_PARTS]: (of) => ({ date: of('date'), ...zone(of) }),
    $dateDiff: (of) => ({ startDate: of('date'), endDate: of('date'), ...unit(of), ...zone(of), ...weekStart(of) }),
  },
  string: {
    $concat: many('string'),
    '$toLower $toUpper': taking('string'),
    '$substrCP $substrBytes': taking('string', 'small', 'small'),
    '$trim $ltrim $rtrim': (of) => ({ input: of('string'), ...maybe(of.random, { chars: of('string') }) }),
    '$replaceOne $replaceAll': (of) => ({ input: of('string'), find: of('string'), replacement: of('string') }),
    $toString: (of) => [of(of.random.pick(['number', 'date', 'any']))],
    $type: taking('any'),
    $dateToString: (of) => ({
      date: of('date'),
      ...maybe(of.random, { format: of.random.pick(FORMATS) }, 0.8),
      ...zone(of),
    }),
  },
  date: {
    '$add $subtract': taking('date', 'number'),
    '$dateAdd $dateSubtract': (of) => ({ startDate: of('storedDate'), amount: of('small'), ...unit(of), ...zone(of) }),
    $dateTrunc: (of) => ({ date: of('date'), binSize: positive(of), ...unit(of), ...zone(of), ...weekStart(of) }),
    $dateFromParts: (of) => ({ year: 2024, month: of('small'), day: of('small'), hour: of('small'), ...zone(of) }),
    $dateFromString: (of) => ({ dateString: { $dateToString: { date: of('date') } } }),
  },
  boolean: {
    '$eq $ne $gt $gte $lt $lte': (of) =>
      taking(...Array(2).fill(of.random.pick(['any', 'number', 'string', 'array'])))(of),
    '$and $or': many('boolean'),
    '$not $isArray $isNumber $toBool': taking('any'),
    '$allElementsTrue $anyElementTrue': taking('array'),
    '$setEquals $setIsSubset': taking('array', 'array'),
    $in: taking('any', 'array'),
    $regexMatch: pattern,
  },
  array: {
    $concatArrays: many('array'),
    $reverseArray: taking('array'),
    $slice: (of) => [of('array'), of('small'), ...several(of.random, 0, 1, () => positive(of))],
    $range: (of) => [of.random.between(-2, 3), { $mod: [of('small'), 5] }, of.random.pick([1, 2, -1])],
    $split: taking('string', 'string'),
    $objectToArray: taking('object'),
    $regexFindAll: pattern,
    $setDifference: taking('array', 'array'),
    '$firstN $lastN': (of) => ({ input: of('array'), n: positive(of) }),
    $zip: (of) => ({ inputs: many('array')(of), useLongestLength: of.random.chance(0.5) }),
    $map: (of) => ({ input: of('array'), in: of('any', ['this', 'this.a']) }),
    $filter: (of) => ({
      input: of('array'),
      cond: of('boolean', ['this']),
      ...maybe(of.random, { limit: positive(of) }, 0.3),
    }),
    $sortArray: (of) => ({ input: of('array'), sortBy: of.random.pick([1, -1, { a: 1 }, { b: -1, a: 1 }]) }),
  },
  object: {
    $mergeObjects: many('object'),
    $arrayToObject: (of) => [several(of.random, 0, 2, () => [of('string'), of('any')])],
    $setField: (of) => ({ field: name(of.random), input: of('object'), value: of('any') }),
    $unsetField: (of) => ({ field: name(of.random), input: of('object') }),
    $dateToParts: (of) => ({ date: of('date'), iso8601: of.random.chance(0.3), ...zone(of) }),
    $regexFind: pattern,
  },
  any: {
    $cond: taking('boolean', 'any', 'any'),
    $ifNull: taking('any', 'any'),
    $switch: (of) => ({
      branches: several(of.random, 1, 2, () =>
        Object.fromEntries([
          ['case', of('boolean')],
          ['then', of('any')],
        ]),
      ),
      default: of('any'),
    }),
    $arrayElemAt: taking('array', 'small'),
    '$first $last $min $max': taking('array'),
    $getField: (of) => ({ field: name(of.random), input: of('object') }),
    $let: (of) => ({ vars: { held: of('any') }, in: of('any', ['held', 'held.a']) }),
    $reduce: (of) => ({ input: of('array'), initialValue: of('any'), in: of('any', ['this', 'value']) }),
    $convert: (of) => ({
      input: of(of.random.pick(['number', 'number', 'string', 'any'])),
      to: of.random.pick(TARGETS),
      ...maybe(of.random, { onError: 'failed' }, 0.8),
      ...maybe(of.random, { onNull: 'nothing' }),
    }),
  },
};
const KINDS = Object.keys(OPERATORS);

function call(random: Random, table, of) {
  const [names, operands] = random.pick(Object.entries(table));
  return { [random.pick(names.split(' '))]: operands(Object.assign(of, { random })) };
}

/** `root` is the path of the document whose fields it reads. A few operands are of the wrong kind. */
export function expression(random: Random, { kind = 'any', depth = 2, root = '', variables = [] } = {}) {
  const of = (wanted, bound = []) =>
    expression(random, {
      kind: random.chance(0.03) ? 'any' : wanted,
      depth: depth - 1,
      root,
      variables: [...variables, ...bound],
    });
  const given = kind === 'any' ? random.pick(KINDS) : kind;
  const [fields, constant] = LEAVES[kind === 'any' && random.chance(0.5) ? given : kind];
  const nested = depth > 0 ? 1 : 0;
  return weighted(
    random,
    [3, () => `$${root}${random.pick(fields)}`],
    [2, () => ({ $literal: constant(random) })],
    [kind === 'any' ? 2 * variables.length : 0, () => `$$${random.pick(variables)}`],
    [given in OPERATORS ? 4 * nested : 0, () => call(random, OPERATORS[given], of)],
    [given === 'array' ? nested : 0, () => several(random, 0, 3, () => of('any'))],
    [given === 'object' ? nested : 0, () => objectOf(random, 1, 2, () => [name(random), of('any')])],
  );
}

/** An expression that is an operator's call at the top. */
export function computation(random: Random, root = '') {
  const of = (kind, variables = []) =>
    expression(random, { kind: random.chance(0.05) ? 'any' : kind, depth: 1, root, variables });
  return call(random, OPERATORS[random.pick([...KINDS, 'number', 'number'])], of);
}

const INEXACT = {
  '$sqrt $exp $ln $log10 $sin $cos $tan $atan $sinh $tanh $asinh $degreesToRadians $radiansToDegrees': taking('number'),
  '$pow $log $atan2': taking('number', 'number'),
  '$stdDevPop $stdDevSamp': taking('numbers'),
};

/** One whose last digit depends on the mathematics library, so nothing is computed from it. */
export const inexactComputation = (random: Random) =>
  call(random, INEXACT, (kind) => expression(random, { kind, depth: 0 }));

/** The order of a set is unspecified, and so is which of two equal members it keeps, so this asks for neither. */
export function setComputation(random: Random) {
  const operand = () => expression(random, { kind: 'array', depth: 0 });
  const set = { [random.pick(['$setUnion', '$setIntersection'])]: several(random, 1, 3, operand) };
  return {
    $let: {
      vars: { set: { $ifNull: [set, ['null']] } },
      in: [{ $size: '$$set' }, { $setIsSubset: ['$$set', { $ifNull: [operand(), []] }] }],
    },
  };
}
