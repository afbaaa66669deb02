import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseCollation } from '../../../src/engine/base/bson/collation.js';
import { encodeKey } from '../../../src/engine/base/bson/key.js';
import { parseIndexSpec } from '../../../src/engine/query/indexes/definition.js';
import { planQuery, pointKey } from '../../../src/engine/query/indexes/plans/plan.js';
import { compileFilter } from '../../../src/engine/query/match/compile.js';
import { compileSort } from '../../../src/engine/query/sort.js';
import {
  codeOf,
  doc,
  env,
  smallDocument,
  smallFilter,
  smallOperators,
  smallPath,
  smallScalar,
  smallValue,
} from '../arbitraries.js';

const caseless = { ...env, collation: parseCollation(doc({ locale: 'en', strength: 2 })) };

const bestPlan = (...given) => planQuery(...given)[0];

/** A collection in memory with some indexes. Documents that one of them refuses are not inserted. */
function collectionOf(objects, ...specs) {
  const definitions = specs.map((spec, at) => parseIndexSpec(doc({ name: 'ij'[at], ...spec }), undefined));
  const docs = objects
    .map((object, _id) => doc(object).with('_id', _id))
    .filter((each) => codeOf(() => definitions.map((definition) => definition.keysOf(each))) === 'no error');
  const indexes = definitions.map((definition) => ({
    definition,
    arrayFields: docs.reduce((bits, each) => bits | definition.keysOf(each).arrayFields, 0),
  }));
  const read = ({ index, spans, reverse }) => {
    const ends = spans.flatMap(({ from, to }) => [from, to]);
    expect(ends).toEqual(ends.toSorted());
    const entries = docs
      .flatMap((each) => (index?.keysOf(each).keys ?? ['']).map((key) => [key + encodeKey(each.get('_id')), each]))
      .sort(([a], [b]) => (a < b ? -1 : 1));
    const met = spans.flatMap(({ from, to }) => entries.filter(([key]) => key >= from && key < to));
    return (reverse ? met.toReversed() : met).map(([, each]) => each);
  };
  return { docs, indexes, scan: (plan) => [...new Set(plan.scans.flatMap(read))] };
}

const pattern = (paths) =>
  fc.array(fc.tuple(paths, fc.constantFrom(1, -1)), { minLength: 1, maxLength: 3 }).map((fields) => new Map(fields));
const keyPath = fc.oneof(fc.constantFrom('a', 'a', 'b', 'a.b', 'a.a'), smallPath);
const partialFilters = [
  { a: { $gt: 1 } },
  { a: { $lte: 'b' } },
  { b: { $exists: true } },
  { a: { $type: 'int' } },
  { a: null },
];
const indexSpec = fc
  .tuple(
    pattern(keyPath),
    fc.oneof(
      fc.constantFrom({}, {}, { sparse: true }, { collation: { locale: 'en', strength: 2 } }),
      fc
        .constantFrom(...partialFilters, { $or: [{ a: { $in: [1, 'a'] } }, { b: 2 }] })
        .map((filter) => ({ partialFilterExpression: filter })),
    ),
  )
  .map(([key, options]) => ({ key, ...options }));

const few = { requiredKeys: [] };
const flat = fc.record({ a: smallScalar, b: smallScalar }, few);
const nested = fc.oneof(
  smallDocument,
  fc.record({ a: fc.oneof(smallValue, fc.array(flat, { maxLength: 3 })), b: smallScalar }, few),
);
const collections = fc.oneof(...[flat, nested].map((each) => fc.array(each, { minLength: 25, maxLength: 25 })));
const comparisons = fc
  .tuple(
    fc.constantFrom('$eq', '$gt', '$gte', '$lt', '$lte'),
    fc.constantFrom('$a', '$b', '$a.b'),
    smallScalar,
    fc.boolean(),
  )
  .map(([op, field, $literal, isMirrored]) => ({
    $expr: { [op]: isMirrored ? [{ $literal }, field] : [field, { $literal }] },
  }));
const filters = fc.oneof(
  smallFilter,
  flat,
  comparisons,
  fc.record({ a: smallOperators, b: smallScalar, _id: smallOperators }, few),
);

test('an exact plan reads nothing but matches, with NaN, nulls and missing fields among the documents', () => {
  const clause = fc.oneof(
    fc.dictionary(fc.constantFrom('$eq', '$gt', '$gte', '$lt', '$lte', '$ne'), smallScalar, { minKeys: 1, maxKeys: 2 }),
    fc.record({ $in: fc.array(smallScalar, { maxLength: 3 }) }),
  );
  const queries = fc.array(fc.record({ a: clause, b: clause }, { requiredKeys: ['a'] }), { minLength: 20 });
  const objects = fc.array(flat, { minLength: 40 });
  let exactCount = 0;
  const property = fc.property(objects, pattern(fc.constantFrom('a', 'b')), queries, (all, key, batch) => {
    const { indexes, scan } = collectionOf(all, { key });
    for (const filter of batch.map(doc)) {
      const plan = bestPlan({ filter, hint: 'i' }, indexes, env);
      if (!plan.scans[0].isExact) continue;
      exactCount++;
      expect(scan(plan).every(compileFilter(filter, env))).toBe(true);
    }
  });
  fc.assert(property, { seed: 14, numRuns: 100 });
  expect(exactCount).toBeGreaterThan(100);
});

test('a plan changes neither an answer nor an order', () => {
  const seen = { narrowed: 0, sorted: 0, subset: 0 };
  const sorts = fc.option(pattern(fc.constantFrom('a', 'b', '_id')), { nil: new Map() });
  const queries = fc.array(fc.tuple(filters, sorts, fc.constantFrom(env, env, caseless)), {
    minLength: 10,
    maxLength: 10,
  });
  const property = fc.property(collections, indexSpec, queries, (objects, spec, batch) => {
    const { docs, indexes, scan } = collectionOf(objects, spec);
    const isSubset = 'sparse' in spec || 'partialFilterExpression' in spec;
    for (const [filter, sort, environment] of batch) {
      const query = { filter: doc(filter), sort: doc(sort) };
      if (codeOf(() => compileFilter(query.filter, environment)) !== 'no error') continue;
      const matches = compileFilter(query.filter, environment);
      const plan = bestPlan({ ...query, hint: isSubset ? undefined : 'i' }, indexes, environment);
      const read = scan(plan);
      const found = read.filter(matches);
      if (plan.scans[0].isExact && indexes[0].arrayFields === 0) expect(found).toHaveLength(read.length);
      const ids = (list) => list.map((each) => each.get('_id')).sort();
      expect(ids(found)).toEqual(ids(docs.filter(matches)));
      if (found.length < 2) continue;
      if (read.length < docs.length) seen[isSubset ? 'subset' : 'narrowed']++;
      const { keyOf, compare } = compileSort(query.sort, environment);
      // Parallel arrays have no order to compare with.
      if (plan.sortedUnlessIn && scan({ scans: [{ ...plan.scans[0], spans: [plan.sortedUnlessIn] }] }).length > 0) {
        continue;
      }
      if (!plan.sorted || sort.size === 0 || codeOf(() => found.map(keyOf)) === 2) continue;
      seen.sorted++;
      expect(found.slice(1).every((each, at) => compare(keyOf(found[at]), keyOf(each)) <= 0)).toBe(true);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
  expect(Math.min(...Object.values(seen))).toBeGreaterThan(30);
});

test('every plan for an $or over two indexes finds every match', () => {
  let unions = 0;
  const branches = fc.array(filters, { minLength: 2, maxLength: 3 });
  const property = fc.property(
    collections,
    indexSpec,
    indexSpec,
    branches,
    flat,
    (objects, first, second, $or, rest) => {
      const { docs, indexes, scan } = collectionOf(objects, first, second);
      for (const filter of [doc({ $or }), doc({ $or, ...rest })]) {
        if (codeOf(() => compileFilter(filter, env)) !== 'no error') continue;
        const matches = compileFilter(filter, env);
        for (const plan of planQuery({ filter }, indexes, env)) {
          expect(new Set(scan(plan).filter(matches))).toEqual(new Set(docs.filter(matches)));
          if (plan.scans.length > 1) unions++;
        }
      }
    },
  );
  fc.assert(property, { seed: 1, numRuns: 600 });
  expect(unions).toBeGreaterThan(10);
});

test('a wildcard index finds every match, whenever it is used', () => {
  let uses = 0;
  const specs = fc.constantFrom(
    { key: { '$**': 1 } },
    { key: { 'a.$**': 1 } },
    { key: { '$**': 1 }, collation: { locale: 'en', strength: 2 } },
  );
  const property = fc.property(
    collections,
    specs,
    fc.array(filters, { minLength: 10 }),
    fc.constantFrom(env, caseless),
    (objects, spec, batch, environment) => {
      const { docs, indexes, scan } = collectionOf(objects, spec);
      for (const filter of batch.map(doc)) {
        if (codeOf(() => compileFilter(filter, environment)) !== 'no error') continue;
        const matches = compileFilter(filter, environment);
        for (const plan of planQuery({ filter }, indexes, environment).filter(({ scans }) => scans[0].index)) {
          expect(new Set(scan(plan).filter(matches))).toEqual(new Set(docs.filter(matches)));
          uses++;
        }
      }
    },
  );
  fc.assert(property, { seed: 1, numRuns: 200 });
  expect(uses).toBeGreaterThan(100);
});

const grid = Array.from({ length: 100 }, (_, n) => ({
  a: n % 10,
  b: Math.floor(n / 10),
  s: `k${n}`,
  items: [{ n }],
  list: [n],
}));

// A row is an index, a filter and how many documents the plan reads.
test.each([
  [{ a: 1, b: -1 }, { a: 3, b: { $gt: 6, $lte: 8 } }, 2],
  [{ a: 1, b: -1 }, { a: { $in: [1, 2] }, b: { $in: [3, 4] } }, 4],
  [
    { a: 1, b: -1 },
    {
      $or: [
        { a: 1, b: 2 },
        { a: 3, b: 4 },
      ],
    },
    2,
  ],
  [{ a: 1 }, { _id: 5, a: 5 }, 1],
  [{ a: 1 }, { _id: { $gte: 98 } }, 2],
  [{ a: 1 }, { a: { $gt: 5, $lt: 2 } }, 0],
  [{ s: -1 }, { s: /^k9/ }, 11],
  [{ 'items.n': 1 }, { items: { $elemMatch: { n: { $gte: 97 } } } }, 3],
  [{ list: 1 }, { list: { $elemMatch: { $gt: 4, $lt: 8 } } }, 3],
])('with %j, %j reads %i', (key, filter, count) => {
  const { indexes, scan } = collectionOf(grid, { key });
  expect(scan(bestPlan({ filter: doc(filter) }, indexes, env))).toHaveLength(count);
});

test('an index gives an order in either direction, after its equalities', () => {
  const { indexes } = collectionOf(grid, { key: { a: 1, b: -1 } });
  const plan = (filter, sort) => {
    const { scans, sorted } = bestPlan({ filter: doc(filter), sort: doc(sort) }, indexes, env);
    return { ...scans[0], sorted };
  };
  expect(plan({ a: 1 }, { b: 1 })).toMatchObject({ index: { name: 'i' }, sorted: true, reverse: true });
  expect(plan({}, { a: 1, b: -1, _id: 1 })).toMatchObject({ index: { name: 'i' }, sorted: true, reverse: false });
  expect(plan({}, { a: 1, b: 1 })).toMatchObject({ index: undefined, sorted: false });
  expect(plan({ a: 1 }, { $natural: -1 })).toMatchObject({ index: undefined, sorted: true, reverse: true });
});

test('long $in lists are not multiplied', () => {
  const $in = Array.from({ length: 1000 }, (_, n) => n);
  const { indexes } = collectionOf(grid, { key: { a: 1, b: 1, s: 1 } });
  expect(bestPlan({ filter: doc({ a: { $in }, b: { $in }, s: { $in } }) }, indexes, env).scans[0].spans).toHaveLength(
    1000,
  );
});

test('a hidden index is never used, and a hint must name a visible one', () => {
  const { indexes } = collectionOf(grid, { key: { a: 1 }, hidden: true });
  const plan = (hint) => bestPlan({ filter: doc({ a: 1 }), hint }, indexes, env).scans[0];
  expect([undefined, '_id_', doc({ _id: 1 })].map((hint) => plan(hint).index)).toEqual([
    undefined,
    undefined,
    undefined,
  ]);
  expect(['i', doc({ b: 1 }), 5].map((hint) => codeOf(() => plan(hint)))).toEqual([2, 2, 9]);
});

test('a point key needs _id pinned to one value', () => {
  for (const filter of [{ _id: 1n, a: 2 }, { _id: { $eq: 1 } }]) {
    expect(pointKey(doc(filter), caseless)).toBe(encodeKey(1));
  }
  for (const _id of [{ $gt: 1 }, /a/, 'a']) expect(pointKey(doc({ _id }), caseless)).toBeUndefined();
});
