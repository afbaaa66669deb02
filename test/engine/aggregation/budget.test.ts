import { Decimal128 } from 'bson';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { bindVariables } from '../../../src/engine/query/expression/compile.js';
import { compileFindProjection } from '../../../src/engine/query/projection/compile.js';
import { compileUpdate } from '../../../src/engine/query/update/compile.js';
import { StreamPipeline } from '../../../src/engine/services/streams/pipeline.js';
import { codeOf, doc, env, shown, value } from '../arbitraries.js';
import { raceClock } from '../race-clock.js';
import { aggregate, evaluate, exact, sourcesOf } from './support.js';

// What a request may spend on one document when it is made of many parts, each of which is quick enough by itself.

const times = (length, make = (at) => at) => Array.from({ length }, (_, at) => make(at));
const fields = (count, make) => Object.fromEntries(times(count, (at) => [`f${at}`, make(at)]));
const SUM = { $sum: '$a' };
const ROOT = { _id: 1, a: [1, 2], nested: times(2000, () => ({})) };

describe('on a slow machine, a few parts run and very many are refused', () => {
  const run = (...stages) => aggregate(stages, sourcesOf([ROOT]));
  const setting = (count) => times(count, () => ({ $set: { z: SUM } }));

  test.for([
    ['comparisons', (n) => evaluate({ $and: times(n, () => ({ $eq: ['$a', '$a'] })) }, ROOT)],
    [
      'paths',
      (n) =>
        evaluate(
          times(n, () => '$a.b'),
          ROOT,
        ),
    ],
    ['fields of $set', (n) => run({ $set: fields(n, () => '$a.b') })],
    [
      'elements under $set',
      (n) => run({ $set: { nested: { $slice: ['$nested', n] } } }, { $set: { 'nested.z': SUM } }),
    ],
    [
      'elements under $redact',
      (n) =>
        run({ $set: { nested: { $slice: ['$nested', n] } } }, { $redact: { $cond: [SUM, '$$DESCEND', '$$DESCEND'] } }),
    ],
    ['accumulators', (n) => run({ $group: { _id: null, ...fields(n, () => SUM) } })],
    [
      'accumulators of $bucketAuto',
      (n) => run({ $bucketAuto: { groupBy: '$_id', buckets: 1, output: fields(n, () => SUM) } }),
    ],
    [
      'variables of $lookup',
      (n) => run({ $lookup: { from: 'c', let: fields(n, () => SUM), pipeline: [], as: 'z' } }),
      200,
    ],
    ["a command's variables", (n) => bindVariables(doc(fields(n, () => ({ $add: [1, 2] }))), env)],
    ['slices', (n) => compileFindProjection(doc(fields(n, () => ({ $slice: 1 }))), doc({}), env)(doc(ROOT))],
    ["an update's stages", (n) => compileUpdate(value(setting(n)), { filter: doc({}) }, env).apply(doc(ROOT))],
    ["a stream's stages", (n) => new StreamPipeline(value(setting(n)), env).run(doc(ROOT), false)],
  ])('%s', async ([, attempt, many = 2000]) => {
    raceClock(5);
    const outcome = async (count) => attempt(count);
    await expect(outcome(3)).resolves.toBeDefined();
    await expect(outcome(many)).rejects.toMatchObject({ code: 146 });
  });
});

test.for([
  ['an array', times(100, () => '$$ROOT')],
  ['an object', fields(100, () => '$$ROOT')],
])('%s cannot be made vast from shared parts', ([, spec]) => {
  expect(codeOf(() => evaluate({ $eq: [spec, 1] }, { text: 'x'.repeat(2 ** 20) }))).toBe(146);
});

test('a filter that is too long to move past every stage gives the same documents', async () => {
  const stages = [...times(500, () => ({ $set: { z: 1 } })), { $match: { ...fields(500, () => null), _id: 2, z: 1 } }];
  expect((await aggregate(stages, sourcesOf([{ _id: 1 }, { _id: 2 }]))).map(shown)).toEqual([
    shown(doc({ _id: 2, z: 1 })),
  ]);
});

test('a sort has at most 32 fields, and a $lookup 256 variables', async () => {
  expect(codeOf(() => evaluate({ $sortArray: { input: [], sortBy: fields(33, () => 1) } }))).toBe(13103);
  const $lookup = { from: 'c', let: fields(257, () => 1), pipeline: [], as: 'z' };
  expect(codeOf(() => aggregate([{ $lookup }], sourcesOf([])))).toBe(15);
});

test('constants that there is no time for at first are worked out with each document', async () => {
  raceClock(20);
  const stages = times(50, (at) => ({ $set: { [`f${at}`]: { $add: [at, 1] } } }));
  expect((await aggregate(stages, sourcesOf([{}]))).map(shown)).toEqual([shown(doc(fields(50, (at) => at + 1)))]);
});

test.for([
  [{ $set: { z: SUM } }],
  [{ $sort: { z: 1 } }],
  [{ $unwind: '$_id' }],
  [{ $lookup: { from: 'c', pipeline: [{ $match: { _id: -1 } }], as: 'z' } }],
  [{ $bucketAuto: { groupBy: SUM, buckets: 1 } }],
  [{ $setWindowFields: { partitionBy: SUM, output: { z: { $max: SUM } } } }],
])('%j can pause before each document', async ([stage]) => {
  let pauses = 0;
  const operation = { mustPause: true, pause: async () => void pauses++ };
  await aggregate([{ $skip: 0 }, stage], { ...sourcesOf(times(100, (_id) => ({ _id }))), operation });
  expect(pauses).toBeGreaterThanOrEqual(100);
});

describe('an update', () => {
  const before = doc({ a: times(2000, (k) => ({ k })), ...fields(8000, () => 1) });
  const apply = (update, arrayFilters = []) =>
    compileUpdate(doc(update), { filter: doc({}), arrayFilters: value(arrayFilters) }, env).apply(before);
  const under = (count, pathOf) => Object.fromEntries(times(count, (at) => [pathOf(at), 1]));

  test.for([
    ['paths', (n) => apply({ $set: { z: 1 }, $unset: under(n, (at) => `a.$[].f${at}`) })],
    [
      'array filters',
      (n) =>
        apply(
          { $set: under(n, (at) => `a.$[e${at}].z`) },
          times(n, (at) => ({ [`e${at}.k`]: at })),
        ),
    ],
    ['pushed values', (n) => apply({ $push: { 'a.$[].z': { $each: times(n), $slice: 1 } } })],
    ['renames', (n) => apply({ $rename: fields(n, (at) => `g${at}`) })],
  ])('may have a hundred %s for a long array or a wide document, but not thousands', ([, attempt]) => {
    expect(attempt(100)?.after).toBeDefined();
    expect(codeOf(() => attempt(8000))).toBe(15);
  });
});

test('a projection of many names of one length keeps just those', async () => {
  const projected = await aggregate([{ $project: fields(100, () => 1) }], sourcesOf([{ f10: 1, g10: 2, f99: 3 }]));
  expect(projected.map(shown)).toEqual([shown(doc({ f10: 1, f99: 3 }))]);
});

describe('a decimal that is far from 1', () => {
  const decimal = (text) => Decimal128.fromString(text);
  const HALF_PI = '1.570796326794896619231321691639751';

  test.for([
    [{ $asinh: decimal('-1.5E+6000') }, '-13816.60917025294221379934397334311'],
    [{ $acosh: decimal('1.5E+6000') }, '13816.60917025294221379934397334311'],
    [{ $asinh: decimal('1.5E-6000') }, '1.5E-6000'],
    [{ $atan: decimal('1.5E+6000') }, HALF_PI],
    [{ $atan2: [decimal('-1.5E+6000'), -1] }, `-${HALF_PI}`],
  ])('has its answer: %j', ([spec, expected]) => {
    expect(String(exact(evaluate(spec)))).toBe(expected);
  });

  test('gives what a double gives, on both sides of where the expansions take over', () => {
    for (const operator of ['$acosh', '$asinh', '$atan']) {
      for (const exponent of [-300, -41, -40, -39, 39, 40, 41, 300].filter(
        (each) => operator !== '$acosh' || each > 0,
      )) {
        const text = `3.5E${exponent}`;
        const ratio = Number(exact(evaluate({ [operator]: decimal(text) }))) / Math[operator.slice(1)](Number(text));
        expect(ratio).toBeCloseTo(1, 14);
      }
    }
  });
});

test('strings are trimmed, replaced, counted and cased by code point', () => {
  const text = fc.string({ unit: fc.constantFrom('a', 'Z', '{', '`', 'é', '😀', '😁'), maxLength: 6 });
  fc.assert(
    fc.property(text, text, text, (input, other, replacement) => {
      const set = `[${other}]+`;
      const trimmed = input.replace(new RegExp(`^${set}|${set}$`, 'gu'), '');
      const parts = other === '' ? ['', ...input, ''] : input.split(other);
      expect(evaluate({ $trim: { input, chars: other } })).toBe(trimmed);
      expect(evaluate({ $strLenCP: input })).toBe([...input].length);
      expect(evaluate({ $toUpper: input })).toBe(input.replaceAll('a', 'A'));
      expect(evaluate({ $toLower: input })).toBe(input.replaceAll('Z', 'z'));
      expect(evaluate({ $replaceAll: { input, find: other, replacement } })).toBe(
        input + other === '' ? replacement : parts.join(replacement),
      );
    }),
  );
});

test("a date's text and format have a limit", () => {
  const long = ' '.repeat(20_000);
  expect(codeOf(() => evaluate({ $toDate: `2024-05-06${long}` }))).toBe(241);
  expect(codeOf(() => evaluate({ $dateToString: { date: new Date(0), format: long } }))).toBe(15);
});
