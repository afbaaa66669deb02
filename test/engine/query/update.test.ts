import { BSON } from 'bson';
import { expect, test } from 'vitest';
import { formatValue } from '../../../src/engine/base/bson/format.js';
import { compileUpdate } from '../../../src/engine/query/update/compile.js';
import { codeOf, decimal, doc, double, env, value } from '../arbitraries.js';

const compile = (update, { filter = {}, arrayFilters = [] } = {}) =>
  compileUpdate(value(update), { filter: doc(filter), arrayFilters: value(arrayFilters) }, env);

/** Text for a readable failure, and bytes for an exact one. */
const exactly = (document) => [formatValue(document), document.toBytes()];

test.each([
  [{ m: 0 }, { $set: { z: 1, 'k.y': 1 }, $inc: { a: 1, m: 1 } }, { m: 1, a: 1, k: { y: 1 }, z: 1 }],
  [{}, { $set: { 'n.10': 1, 'n.9': 1 } }, { n: { 9: 1, 10: 1 } }],
  [{ a: [1] }, { $set: { 'a.2.b': 1 } }, { a: [1, null, { b: 1 }] }],
  [{ a: [1, 2], b: 1 }, { $unset: { 'a.0': 1, b: 1, 'c.d': 1 } }, { a: [null, 2] }],
  [{ a: 2 ** 31 - 1, b: 1 }, { $inc: { a: 1, b: decimal('0.10') } }, { a: 2n ** 31n, b: decimal('1.10') }],
  [{ a: 3 }, { $mul: { a: double(2), b: 5n } }, { a: double(6), b: 0n }],
  [
    { a: 5, b: 5 },
    { $min: { a: null }, $max: { b: 5n } },
    { a: null, b: 5 },
  ],
  [{ a: 12 }, { $bit: { a: { and: 10, or: 1n } } }, { a: 9n }],
  [{ a: 1, b: 2, c: 3 }, { $rename: { c: 'a', b: 'x.y' } }, { a: 3, x: { y: 2 } }],
  [
    {},
    { $currentDate: { a: true, b: { $type: 'timestamp' } } },
    { a: new Date(1000), b: new BSON.Timestamp({ t: 1, i: 2 }) },
  ],
  [{ a: [1, 2] }, { $push: { a: { $each: [9], $position: -1 } } }, { a: [1, 9, 2] }],
  [
    { a: [{ n: 1 }, { n: 3 }] },
    { $push: { a: { $each: [{ n: 2 }], $sort: { n: -1 }, $slice: 2 } } },
    { a: [{ n: 3 }, { n: 2 }] },
  ],
  [{ a: [1] }, { $addToSet: { a: { $each: [3, 1n, 2, 3] } } }, { a: [1, 3, 2] }],
  [{ a: [1, 5, [9]], b: [{ x: 1, y: 1 }, 1] }, { $pull: { a: { $gt: 2 }, b: { x: 1 } } }, { a: [1], b: [1] }],
  [
    { a: [1, 2, 1n], b: [1, 2] },
    { $pullAll: { a: [1] }, $pop: { b: -1 } },
    { a: [2], b: [2] },
  ],
  [{ a: [1, 2, 2] }, { $set: { 'a.$': 0 } }, { a: [1, 0, 2] }, { filter: { a: 2 } }],
  [{ a: [[1, 5], [7]] }, { $inc: { 'a.$[].$[n]': 1 } }, { a: [[1, 6], [8]] }, { arrayFilters: [{ n: { $gt: 2 } }] }],
  [
    { _id: 1, a: 1 },
    { b: 1, _id: 1 },
    { _id: 1, b: 1 },
  ],
  [{ _id: 1, a: { x: 1 } }, [{ $replaceWith: '$a' }], { _id: 1, x: 1 }],
])('%o updated by %o', (before, update, after, options = {}) => {
  expect(exactly(compile(update, options).apply(doc(before)).after)).toEqual(exactly(doc(after)));
});

test('an update that changes no byte gives nothing', () => {
  const before = { _id: 1, a: Number.NaN, list: [1] };
  const updates = [
    { $set: before },
    { $unset: { 'a.b': 1 } },
    { $addToSet: { list: 1n } },
    { $setOnInsert: { 'a.b': 1 } },
  ];
  for (const update of [...updates, before, [{ $set: { a: '$a' } }]]) {
    expect(compile(update).apply(doc(before))).toBeUndefined();
  }
});

test.each([
  [{ $set: { 'n.x': 1 } }, 28],
  [{ $pull: { 'list.x': 1 } }, 28],
  [{ $set: { a: 1 }, $unset: { 'a.b': 1 } }, 40],
  [{ $set: { 'list.$[]': 1, 'list.$[x]': 2 } }, 40, { arrayFilters: [{ x: 1 }] }],
  [{ $set: { 'list.$': 1 } }, 2],
  [{ $set: { 'list.$[x]': 1 } }, 2],
  [{ $set: { a: 1 } }, 9, { arrayFilters: [{ x: 1 }] }],
  [{ $inc: { n: 1 } }, 2],
  [{ $inc: { list: 1 } }, 14],
  [{ $rename: { 'list.0': 'a' } }, 2],
  [{ $set: { 'a..b': 1 } }, 56],
  [{ $set: { $a: 1 } }, 52],
  [{ a: 1, $set: {} }, 52],
  [{ $unset: { _id: 1 } }, 66],
  [{ _id: null }, 66],
  [[{ $set: { _id: 2 } }], 66],
  [{ $set: { 'list.999999999': 1 } }, 34],
])('%j fails with %i', (update, code, options = {}) => {
  expect(codeOf(() => compile(update, options).apply(doc({ _id: 1, n: 2n ** 63n - 1n, list: [1] })))).toBe(code);
});

test('a small update cannot multiply into more than memory holds', () => {
  const before = doc({ lists: new Array(5000).fill([]), docs: new Array(5000).fill({}) });
  const large = 'x'.repeat(2 ** 20);
  for (const $set of [{ 'lists.$[].1000000': 1 }, { 'docs.$[].text': large }, { 'docs.$[]': large }]) {
    expect(codeOf(() => compile({ $set }).apply(before))).toBe(10334);
  }
});

test.each([
  [{ z: 1, 'a.b': { $eq: 2 }, c: { $gt: 1 }, _id: 7 }, { $inc: { z: 1 } }, { _id: 7, a: { b: 2 }, z: 2 }],
  [{ $and: [{ a: { $in: [1] } }], $or: [{ b: 1 }, { b: 2 }] }, { $setOnInsert: { _id: 1 } }, { _id: 1, a: 1 }],
  [{ _id: 7, a: 1 }, { b: 1 }, { _id: 7, b: 1 }],
  [{ a: 1 }, [{ $set: { b: '$a' } }], { a: 1, b: 1 }],
])('an upsert for %j by %j', (filter, update, inserted) => {
  expect(exactly(compile(update, { filter }).upsert())).toEqual(exactly(doc(inserted)));
});

test('an upsert refuses a filter that it cannot honour', () => {
  const filters = [{ a: 1, 'a.b': 1 }, { _id: 1 }, { $expr: true }];
  expect(filters.map((filter) => codeOf(() => compile({ $set: { _id: 2 } }, { filter }).upsert()))).toEqual([
    54, 66, 224,
  ]);
});
