import { BSON } from 'mongodb';
import type { Random } from '../../../src/cli/verify/random.js';

// The pools are small, so that filters match and updates collide, and full of the values that implementations get wrong.
const { Binary, BSONRegExp, Decimal128, Double, MaxKey, MinKey, ObjectId, Timestamp } = BSON;

const doubles = (...numbers) => numbers.map((number) => new Double(number));
const decimals = (text) => text.split(' ').map((digits) => Decimal128.fromString(digits));

const PLAIN_NUMBERS = [0, 1, 1, 2, 2, 3, 5, -1, -2, 10, 1n, 2n, 7n, ...doubles(1, 2, 2.5, -1.5), ...decimals('1 2.50')];
const EDGE_NUMBERS = [
  ...[2147483647, -2147483648, 255, 0n, -1n, 2147483648n, 9007199254740993n, 2n ** 63n - 1n, -(2n ** 63n)],
  ...doubles(0, -0, 0.1, 0.5, 1e-7, 123456.789, 2 ** 53, 2 ** 63, 1e300, NaN, Infinity, -Infinity),
  ...decimals('0 -0.0 0.1 -2.5 1E+3 9007199254740993 1E+400 NaN Infinity'),
];
const STRINGS = [
  '',
  'a',
  'a',
  'b',
  'A',
  'ab',
  'abc',
  'aB c',
  ' a ',
  'a,b',
  'a\nb',
  '1',
  '10',
  '-2.5',
  'é',
  'ñu',
  '😀',
  '\uffee',
];
// MongoDB loses a second in `$dateAdd` on a date before 1970 that has milliseconds, so there is none.
const DATES = [
  0, -1000, 1, 951782400000, 1711846800000, 1730613600000, 1735689599999, 1609459200000, -310521601000,
].map((millis) => new Date(millis));
const PATTERNS = [
  'a',
  '^a',
  '^ab',
  'b$',
  '^$',
  '^A',
  'a.b',
  '^b',
  '[a-c]+',
  '\\d',
  '(a)|(b)',
  '^.$',
  'a*',
  '\\s',
  '^a|b',
  'É',
];
const RARE = [
  new MinKey(),
  new MaxKey(),
  new ObjectId('000000000000000000000001'),
  new ObjectId('65f1a2b3c4d5e6f708192a3b'),
  new Binary(Buffer.of(5)),
  new Binary(Buffer.of(1, 2)),
  new Binary(Buffer.of(5), 128),
  new Timestamp({ t: 1, i: 2 }),
  new Timestamp({ t: 1700000000, i: 1 }),
];
const NAMES = ['a', 'b', 'c'];

export const several = (random: Random, least, most, make) => Array.from({ length: random.between(least, most) }, make);
export const objectOf = (random: Random, least, most, entry) => Object.fromEntries(several(random, least, most, entry));
export const maybe = (random: Random, fields, probability = 0.5) => (random.chance(probability) ? fields : {});

/** Calls one of the makers, each as often as its weight says. */
export function weighted(random: Random, ...choices) {
  let left = random.fraction() * choices.reduce((total, [weight]) => total + weight, 0);
  for (const [weight, make] of choices) {
    left -= weight;
    if (left < 0) return make();
  }
}

export const name = (random: Random) => random.pick(NAMES);
export const direction = (random: Random) => random.pick([1, -1]);
export const number = (random: Random) => random.pick(random.chance(0.8) ? PLAIN_NUMBERS : EDGE_NUMBERS);
export const string = (random: Random) => random.pick(STRINGS);
export const date = (random: Random) => random.pick(DATES);
export const regex = (random: Random) => new BSONRegExp(random.pick(PATTERNS), random.pick(['', '', 'i', 'm', 's']));

/** A count or a position, of any numeric type. */
export const small = (random: Random) => random.pick([0, 1, 1, 2, 2, 3, -1, -2, 1n, ...doubles(2), ...decimals('1')]);

export const scalar = (random: Random) =>
  weighted(
    random,
    [10, () => number(random)],
    [5, () => string(random)],
    [2, () => null],
    [1, () => random.chance(0.5)],
    [1, () => date(random)],
    [0.7, () => random.pick(RARE)],
    [0.3, () => regex(random)],
  );

export const array = (random: Random, depth = 2) => several(random, 0, 3, () => value(random, depth - 1));
export const object = (random: Random, depth = 2) =>
  objectOf(random, 0, 3, () => [name(random), value(random, depth - 1)]);

export function value(random: Random, depth = 1) {
  if (depth <= 0) return scalar(random);
  return weighted(
    random,
    [5, () => scalar(random)],
    [2, () => array(random, depth)],
    [2, () => object(random, depth)],
    [1, () => several(random, 1, 3, () => object(random, depth - 1))],
  );
}

/** With `positions`, some of its parts are array indexes. */
export function path(random: Random, positions = true) {
  const part = () => (positions && random.chance(0.25) ? String(random.between(0, 2)) : name(random));
  return [name(random), ...Array.from({ length: random.pick([0, 0, 0, 1, 1, 2]) }, part)].join('.');
}

/** `a`, `b` and `c` hold anything. The other fields keep to one type, so that most operators have something to work on. */
export function document(random: Random, _id) {
  const fields = {
    a: value(random, 3),
    b: value(random, 2),
    c: value(random, 1),
    n: number(random),
    m: number(random),
    i: small(random),
    s: string(random),
    t: string(random),
    d: date(random),
    e: date(random),
    o: object(random),
    list: array(random),
    nums: several(random, 0, 4, () => number(random)),
    rows: several(random, 0, 3, () => ({ a: number(random), ...maybe(random, { b: value(random) }, 0.8) })),
  };
  return { _id, ...Object.fromEntries(Object.entries(fields).filter(() => random.chance(0.93))) };
}
