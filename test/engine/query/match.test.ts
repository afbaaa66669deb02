import { BSON } from 'bson';
import { expect, test } from 'vitest';
import { parseCollation } from '../../../src/engine/base/bson/collation.js';
import { compileFilter, matchedPosition } from '../../../src/engine/query/match/compile.js';
import { compileSort } from '../../../src/engine/query/sort.js';
import { codeOf, decimal, doc, double, env } from '../arbitraries.js';

const MISSING = undefined;
const holding = (a) => doc(a === MISSING ? {} : { a });

function expectSplit(filter, hits, misses, environment = env) {
  const matches = compileFilter(doc(filter), environment);
  expect([...hits, ...misses].filter((a) => matches(holding(a)))).toEqual(hits);
}

// A row is a filter, values of `a` that match it, and values that do not.
test.each([
  [{ a: 1 }, [1n, double(1), decimal('1.0'), [0, 1]], ['1', true, [[1]]]],
  [{ a: null }, [null, MISSING, [null]], [[], 0]],
  [{ 'a.b': null }, [1, [{ c: 1 }], { b: null }], [[1], [], { b: [] }]],
  [{ a: [1] }, [[1], [[1], 2]], [1, [1, 2]]],
  [{ 'a.1': 5 }, [[0, 5], { 1: 5 }, [{ 1: 5 }]], [[5], [0, [5]]]],
  [{ a: { $gt: 1, $lt: 3 } }, [2, [0, 9]], [1, 'b', Number.NaN]],
  [{ a: { $lte: Number.NaN } }, [decimal('NaN')], [-Infinity]],
  [{ a: { $gt: new BSON.MinKey() } }, [null, MISSING, 'a'], [new BSON.MinKey()]],
  [{ a: { $nin: [null, /^x/, 2] } }, ['ax', []], [MISSING, 'xa', [1, 2n]]],
  [{ a: { $not: { $gt: 1 } } }, [1, MISSING, 'z'], [2, [0, 2]]],
  [{ a: { $elemMatch: { $gt: 1, $lt: 3 } } }, [[0, 2]], [2, [0, 9], [[2]]]],
  [{ a: { $elemMatch: { x: 1, y: 1 } } }, [[{ y: 1, x: 1 }]], [{ x: 1, y: 1 }, [{ x: 1 }, { y: 1 }]]],
  [{ a: { $all: [1, /b/] } }, [['b', 1]], [[1], 'b']],
  [{ a: { $size: 2 } }, [[1, 2]], [[[1, 2]], 'ab']],
  [{ a: { $type: ['number', 'array'] } }, [1n, []], ['1', MISSING]],
  [{ a: { $mod: [4, -1] } }, [-5, -1.9], [3, Infinity]],
  [{ a: { $bitsAllSet: [0, 70] } }, [-1], [1, -1.5, Buffer.from([1])]],
  [{ a: { $bitsAnyClear: Buffer.from([3]) } }, [1, Buffer.from([])], [7, '1']],
  [{ a: { $regex: '^X', $options: 'i' } }, ['xy', new BSON.BSONSymbol('x')], ['yx', 1]],
  [{ a: { $ref: 'c', $id: 1 } }, [new Map(Object.entries({ $ref: 'c', $id: 1 }))], [1]],
  [{ $nor: [{ a: 1 }, { a: { $exists: false } }], $comment: 'why' }, [null], [1, MISSING]],
  [{ $expr: { $gt: ['$a', 1] } }, [2, 'text', [0]], [1, MISSING]],
])('filter %j', (filter, hits, misses) => expectSplit(filter, hits, misses));

test('a long $all needs each of its values once', () => {
  const numbers = Array.from({ length: 50 }, (_, n) => n);
  const hits = [numbers.toReversed(), ['x', ...numbers.map(BigInt)]];
  expectSplit({ a: { $all: [...numbers, 1n], $ne: 'y' } }, hits, [numbers.with(7, 8), [...numbers, 'y'], 1, MISSING]);
});

test('a collation decides equality and ranges, but not regular expressions', () => {
  const caseless = { ...env, collation: parseCollation(doc({ locale: 'en', strength: 2 })) };
  expectSplit({ a: { $in: ['x', 'y'] } }, ['X'], ['z'], caseless);
  expectSplit({ a: { $lt: 'b' } }, ['A'], ['B'], caseless);
  expectSplit({ a: /x/ }, ['x'], ['X'], caseless);
});

test.each([
  [{ bsonType: ['int', 'null'] }, [1, null, MISSING], [1n, [1]]],
  [{ minimum: 1, maximum: 3, exclusiveMaximum: true, multipleOf: 0.1 }, [1, 2.9, 'text'], [0, 3, 1.05]],
  [{ minLength: 2, maxLength: 2, pattern: '^[^x]' }, ['😀😀'], ['😀', 'xy']],
  [{ enum: [1, { x: 1, y: 2 }] }, [1n, { y: 2, x: 1 }], [[1], { x: 1 }]],
  [{ items: [{ type: 'string' }], additionalItems: false }, [[], ['a']], [[1], ['a', 'b']]],
  [{ items: { type: 'number' }, uniqueItems: true, minItems: 1 }, [[1, 2]], [[], [1, 1n], ['a']]],
  [
    { required: ['x'], patternProperties: { '^x': { type: 'number' } }, additionalProperties: false },
    [{ x: 1, x2: 2 }],
    [{}, { x: 'a' }, { x: 1, y: 1 }],
  ],
  [{ dependencies: { x: ['y'], z: { maxProperties: 1 } } }, [{ x: 1, y: 1 }, { z: 1 }], [{ x: 1 }, { z: 1, y: 1 }]],
  [{ oneOf: [{ minimum: 2 }, { maximum: 4 }], not: { enum: [9] } }, [1, 5], [3, 9]],
])('schema %j', (a, hits, misses) => expectSplit({ $jsonSchema: { properties: { a } } }, hits, misses));

test.each([
  ...[{ $nothing: 1 }, { $gt: 0, b: 1 }, { $in: 1 }, { $not: 1 }, { $size: -1 }, { $mod: [0, 1] }].map((a) => [
    { a },
    2,
  ]),
  [{ $or: [] }, 2],
  [{ a: { $elemMatch: { $expr: true } } }, 2],
  [{ $jsonSchema: { format: 'email' } }, 9],
  [{ $jsonSchema: { required: 'a' } }, 14],
  [{ $where: 'true' }, 115],
  [{ $text: { $search: 'a' } }, 2],
  [{ a: { $near: [0, 0] } }, 5626500],
])('%j is refused with %i', (filter, code) => {
  expect(codeOf(() => compileFilter(doc(filter), env))).toBe(code);
});

test('the matched position is in the outermost array', () => {
  const order = doc({ items: [{ tags: ['x'] }, { tags: ['y', 'z', 'w'], n: 2 }], id: 1 });
  const filters = [{ 'items.tags': 'w' }, { items: { $elemMatch: { n: 2 } } }, { id: 1 }, { 'items.n': { $ne: 1 } }];
  expect(filters.map((filter) => matchedPosition(doc(filter), env)(order))).toEqual([1, 1, undefined, undefined]);
});

function sorted(spec, values) {
  const { keyOf, compare } = compileSort(doc(spec), env);
  return values.toSorted((a, b) => compare(keyOf(holding(a)), keyOf(holding(b))));
}

test('an array sorts by its first element in that direction, and fields of one element stay together', () => {
  expect(sorted({ a: 1 }, [5, [9, 1], null, []])).toEqual([[], null, [9, 1], 5]);
  expect(sorted({ a: -1 }, [[], 5, [9, 1]])).toEqual([[9, 1], 5, []]);
  const crossed = [
    { x: 1, y: 9 },
    { x: 2, y: 0 },
  ];
  expect(sorted({ 'a.x': 1, 'a.y': 1 }, [crossed, { x: 1, y: 5 }])).toEqual([{ x: 1, y: 5 }, crossed]);
  expect(codeOf(() => sorted({ 'a.x': 1, 'a.y': 1 }, [{ x: [1], y: [1] }, 1]))).toBe(2);
  expect(codeOf(() => sorted({ a: 2 }, []))).toBe(15975);
});
