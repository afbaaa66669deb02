import { expect, test } from 'vitest';
import { parseCollation } from '../../../src/engine/base/bson/collation.js';
import { parseIndexSpec } from '../../../src/engine/query/indexes/definition.js';
import { isNewIndex } from '../../../src/engine/query/indexes/identity.js';
import { codeOf, doc, hex, shown } from '../arbitraries.js';

const index = (key, options = {}, collation = undefined) =>
  parseIndexSpec(doc({ key, name: 'i', ...options }), collation);

function entries(definition, object) {
  const { keys } = definition.keysOf(doc(object));
  return keys.map((key) => Object.values(shown(definition.keyValue(doc(object), key))));
}

test('a document has one key for each distinct element, and fields of one element stay together', () => {
  expect(entries(index({ a: 1, b: -1 }), { a: [1, 1n, [2]] })).toEqual([
    [1, null],
    [[2], null],
  ]);
  expect(entries(index({ 'a.x': 1, 'a.y': 1 }), { a: [{ x: 1, y: [2, 3] }, { x: 4 }] })).toEqual([
    [1, 2],
    [1, 3],
    [4, null],
  ]);
  expect(entries(index({ 'a.1': 1 }), { a: [5, 6] })).toEqual([[6]]);
  expect([{ a: [] }, { a: { b: [] } }].map((object) => index({ a: 1 }).keysOf(doc(object)).arrayFields)).toEqual([
    1, 0,
  ]);
  expect(codeOf(() => entries(index({ a: 1, b: 1 }), { a: [1], b: [2] }))).toBe(171);
});

test('an array cannot multiply a long value without bound', () => {
  const object = { a: 'x'.repeat(2 ** 20), b: Array.from({ length: 100_000 }, (_, n) => n) };
  expect(codeOf(() => entries(index({ a: 1, b: 1 }), object))).toBe(17280);
});

test('sparse and partial indexes leave documents out', () => {
  const objects = [{}, { a: null }, { a: 1, live: true }];
  const counts = (options) => objects.map((object) => entries(index({ a: 1 }, options), object).length);
  expect(counts({ sparse: true })).toEqual([0, 1, 1]);
  expect(counts({ partialFilterExpression: { live: true } })).toEqual([0, 0, 1]);
});

test('a normalized specification reads back as itself', () => {
  const french = parseCollation(doc({ locale: 'fr' }));
  const options = [
    {},
    { unique: 1, collation: { locale: 'simple' } },
    { expireAfterSeconds: 5.5, hidden: true, ns: 'a.b' },
  ];
  for (const collation of [undefined, french]) {
    for (const { spec } of options.map((each) => index({ a: 1 }, each, collation))) {
      expect(hex(parseIndexSpec(spec, collation).spec)).toBe(hex(spec));
    }
  }
  expect(shown(index({ a: 1 }, options[1]).spec)).toEqual({ v: 2, key: { a: 1 }, name: 'i', unique: true });
});

test.each([
  [{}, {}, 67],
  [{ a: 0 }, {}, 67],
  [{ $a: 1 }, {}, 67],
  [{ a: 1 }, { nothing: 1 }, 197],
  [{ _id: 1 }, { sparse: true }, 197],
  [{ a: 1, b: 1 }, { expireAfterSeconds: 1 }, 67],
  [{ a: 1 }, { partialFilterExpression: { a: { $ne: 1 } } }, 67],
  [{ 'a.$**': 1 }, { unique: true }, 67],
  [{ 'a.$**.b': 1 }, {}, 67],
  [{ a: 'hashed' }, { unique: true }, 16764],
  [{ '$**': 1, b: 1 }, {}, 115],
  [{ a: 'text' }, { textIndexVersion: 2 }, 115],
  [{ a: 'text', b: 1, c: 'text' }, {}, 67],
  [{ a: 'text', b: '2d' }, {}, 67],
  [{ a: 'text' }, { weights: { a: 0 } }, 67],
  [{ a: 'text' }, { default_language: 'klingon' }, 67],
  [{ a: 1, b: '2d' }, {}, 16801],
  [{ a: '2d' }, { min: 5, max: 5 }, 72],
])('%j with %j is refused with %i', (key, options, code) => {
  expect(codeOf(() => index(key, options))).toBe(code);
});

test('an index is new, there already, or in conflict', () => {
  const isNew = (key, options = {}) => isNewIndex(index(key, options), [index({ a: 1 })]);
  expect([isNew({ a: 1 }, { background: true }), isNew({ _id: 1 })]).toEqual([false, false]);
  expect([isNew({ a: -1 }, { name: 'j' }), isNew({ a: 1 }, { name: 'j', unique: true })]).toEqual([true, true]);
  const clashes = [{ name: 'j' }, { expireAfterSeconds: 1 }, { unique: true }];
  expect(clashes.map((options) => codeOf(() => isNew({ a: 1 }, options)))).toEqual([85, 85, 86]);
});

test('a partial filter is the same however it is ordered or spelled', () => {
  const partial = (partialFilterExpression) => index({ a: 1 }, { partialFilterExpression });
  const existing = [partial({ stock: { $gt: 0 }, size: { $in: [1, 2] }, live: true })];
  const respelled = { $and: [{ live: { $eq: true } }, { $or: [{ size: 2n }, { size: 1 }] }], stock: { $gt: 0 } };

  expect(isNewIndex(partial(respelled), existing)).toBe(false);
  expect(codeOf(() => isNewIndex(partial({ ...respelled, stock: { $gte: 0 } }), existing))).toBe(86);
});
