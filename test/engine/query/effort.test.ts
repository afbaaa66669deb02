import { Timestamp } from 'bson';
import { expect, test } from 'vitest';
import { parseCollation } from '../../../src/engine/base/bson/collation.js';
import { encodeKey } from '../../../src/engine/base/bson/key.js';
import { spanHolding } from '../../../src/engine/base/keys/spans.js';
import { COLLATED_LENGTH_MAX, REWORKED_SPANS_MAX, UNIQUE_KEYS_MAX } from '../../../src/engine/base/limits.js';
import { runToEnd } from '../../../src/engine/base/structures/sliced.js';
import { withTimestamps } from '../../../src/engine/execution/schema/storable.js';
import { PLAIN_ENVIRONMENT } from '../../../src/engine/query/environment.js';
import { compiledBytesOf } from '../../../src/engine/query/footprint.js';
import { parseIndexSpec } from '../../../src/engine/query/indexes/definition.js';
import { planQuery } from '../../../src/engine/query/indexes/plans/plan.js';
import { compileFilter } from '../../../src/engine/query/match/compile.js';
import { prepareSpec } from '../../../src/engine/query/prepare.js';
import { compileUpdate } from '../../../src/engine/query/update/compile.js';
import { codeOf, doc } from '../arbitraries.js';
import { raceClock } from '../race-clock.js';

// What one filter, update or index may spend on one document, and what is prepared ahead for a large one.

const times = (length, make = (at) => at) => Array.from({ length }, (_, at) => make(at));
const index = (key, options = {}) => parseIndexSpec(doc({ key, name: 'i', ...options }), undefined);
const keyCount = (definition, object) => definition.keysOf(doc(object)).keys.length;

test('a filter may read a document once however slow the machine, but not once for each of many clauses', () => {
  const document = doc({ a: times(50_000), texts: times(50_000, () => 'text') });
  const matches = (filter) => compileFilter(doc(filter), PLAIN_ENVIRONMENT)(document);
  const below = times(100, (at) => ({ $lt: -at }));
  raceClock();
  expect(matches({ a: { $bitsAllSet: [40] } })).toBe(false);
  for (const filter of [
    { $or: below.map((a) => ({ a })) },
    { a: { $elemMatch: { $not: { $not: { $bitsAnySet: times(100, (at) => 32 + at) } } } } },
    { $jsonSchema: { properties: { a: { items: { allOf: times(100, (at) => ({ minimum: -at })) } } } } },
  ]) {
    expect(codeOf(() => matches(filter))).toBe(15);
  }
  expect(codeOf(() => matches({ texts: { $in: times(100, (at) => new RegExp(`x${at}`)) } }))).toBe(51156);

  const $pull = { items: { $or: below.map((n) => ({ n })) } };
  const update = compileUpdate(doc({ $pull }), { filter: doc({}) }, PLAIN_ENVIRONMENT);
  expect(codeOf(() => update.apply(doc({ items: times(5000, (n) => ({ n })) })))).toBe(15);
});

test('no clock decides whether a partial index holds a document', () => {
  const byText = index({ n: 1 }, { partialFilterExpression: { text: { $in: [/b+c/] } } });
  const corners = times(1000, (at) => [Math.cos((at * Math.PI) / 500), Math.sin((at * Math.PI) / 500)]);
  const circle = (radius) => ({
    type: 'Polygon',
    coordinates: [[...corners, corners[0]].map((corner) => corner.map((each) => each * radius))],
  });
  raceClock();
  const byPlace = index({ n: 1 }, { partialFilterExpression: { at: { $geoWithin: { $geometry: circle(2) } } } });
  expect([1, 3].map((radius) => keyCount(byPlace, { at: circle(radius) }))).toEqual([1, 0]);
  const long = 'b'.repeat(300_000);
  expect(['c', 'd'].map((end) => keyCount(byText, { text: long + end }))).toEqual([1, 0]);
  expect(codeOf(() => keyCount(byText, { text: long.repeat(10) }))).toBe(51156);
});

test('the limits on keys refuse a new document, and leave the keys of one that is stored', () => {
  const collation = { locale: 'fr' };
  for (const [definition, a, count] of [
    [index({ a: 1 }, { unique: true }), times(UNIQUE_KEYS_MAX + 1), UNIQUE_KEYS_MAX + 1],
    [index({ a: 1 }, { collation }), 'é'.repeat(COLLATED_LENGTH_MAX + 1), 1],
  ]) {
    const document = doc({ a });
    expect(definition.needsPreparing(doc({ a: 1, other: a }))).toBe(false);
    expect(definition.needsPreparing(document)).toBe(true);
    runToEnd(definition.prepare(document));
    expect(codeOf(() => definition.keysOf(document))).toBe(17280);
    expect(definition.keysIfFit(document)).toHaveLength(count);
  }
});

test('long strings that differ early are compared under a collation, and otherwise as their keys are', () => {
  const { compare, key } = parseCollation(doc({ locale: 'vi' }));
  const tooLong = 'é'.repeat(COLLATED_LENGTH_MAX + 1);
  expect(compare(`é${tooLong}`, `éa${tooLong}`)).toBe(1);
  expect(codeOf(() => compare(`${tooLong}a`, `${tooLong}b`))).toBe(17280);
  for (let length = 8185; length < 8195; length++) {
    const [a, b] = ['a\u0323\u0302', 'az'].map((end) => 'é'.repeat(length) + end);
    expect(compare(a, b)).toBe(key(a) < key(b) ? -1 : 1);
  }
});

test('the plan for a very long list reaches every value, through any kind of index', () => {
  const $in = times(REWORKED_SPANS_MAX + 10, (at) => 3 * at);
  const filter = doc({ a: { $in, $gt: 30 }, b: 1 });
  runToEnd(prepareSpec(filter, undefined));
  for (const key of [{ a: 1 }, { a: -1 }, { b: 1, a: 1 }, { b: -1, a: -1 }]) {
    const definition = index(key);
    const [{ scans }] = planQuery({ filter, hint: 'i' }, [{ definition, arrayFields: 0 }], PLAIN_ENVIRONMENT);
    const isRead = (a) => !!spanHolding(scans[0].spans, definition.keysOf(doc({ a, b: 1 })).keys[0] + encodeKey(1));
    expect([...times(40, (at) => 33 + 3 * at), ...$in.slice(-40)].every(isRead)).toBe(true);
    expect([30, 3 * $in.length].some(isRead)).toBe(false);
  }
});

test('a list that was prepared under one collation is not used under another', () => {
  const collation = parseCollation(doc({ locale: 'en', strength: 2 }));
  const filter = doc({ name: { $in: times(5000, (at) => `name${at}`) } });
  runToEnd(prepareSpec(filter, collation));
  const matches = (environment) => compileFilter(filter, environment)(doc({ name: 'NAME7' }));
  expect([{ ...PLAIN_ENVIRONMENT, collation }, PLAIN_ENVIRONMENT].map(matches)).toEqual([true, false]);
});

test('many clauses mean the same when they were parsed ahead, in a filter or in an expression', () => {
  const filters = [
    { $or: times(100, (n) => ({ n, m: n })) },
    { $expr: { $or: times(100, (n) => ({ $eq: ['$m', n] })) } },
  ];
  for (const filter of filters.map(doc)) {
    runToEnd(prepareSpec(filter, undefined));
    const matches = compileFilter(filter, PLAIN_ENVIRONMENT);
    expect([99, 100].map((n) => matches(doc({ n, m: n })))).toEqual([true, false]);
  }
});

test('the parts of a command are what is compiled, and not coordinates or stored values', () => {
  const many = times(100_001);
  expect(compiledBytesOf(doc({ at: { $geoWithin: { $polygon: many.map((x) => [x, 0]) } } }))).toBeGreaterThan(0);
  expect(compiledBytesOf(doc({ $set: { a: many.map((x) => ({ x })) } }), 'update')).toBeGreaterThan(0);
  expect(codeOf(() => compiledBytesOf(doc({ $set: { ...many } }), 'update'))).toBe(15);
  expect(codeOf(() => compiledBytesOf(doc({ a: { $all: many } })))).toBe(15);
});

test('every empty timestamp of a wide document but its _id is given the time', () => {
  const [empty, now] = [new Timestamp({ t: 0, i: 0 }), new Timestamp({ t: 7, i: 9 })];
  const fields = (value) => ({ _id: empty, ...Object.fromEntries(times(30_000, (at) => [`f${at}`, value])) });
  expect(
    withTimestamps(doc(fields(empty)), () => ({ seconds: 7, increment: 9 }))
      .toBytes()
      .toString('hex'),
  ).toBe(doc(fields(now)).toBytes().toString('hex'));
});
