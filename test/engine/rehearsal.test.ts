import { expect, test } from 'vitest';
import { rehearse } from '../../src/engine/storage/apply/rehearsal.js';
import { Collection } from '../../src/engine/storage/state/collection.js';
import { codeOf, doc } from './arbitraries.js';

const define = (namespace, options = {}, ...specs) => ({
  kind: 'define',
  namespace,
  definition: { uuid: undefined, options: doc(options), indexes: specs.map((spec) => ({ spec: doc(spec) })) },
});
const effect = (kind, namespace, more = {}) => ({ kind, namespace, ...more });

const present = [
  define('shop.a', {}, { key: { n: 1 }, name: 'n_1' }),
  define('shop.view', { viewOn: 'a', pipeline: [] }),
];
const collections = new Map(
  present.map(({ namespace, definition }) => [namespace, Collection.unstored(namespace, definition)]),
);
const catalog = { get: (namespace) => collections.get(namespace), withUuid: () => undefined };

test.each([
  ['a write', [effect('insert', 'shop.a'), effect('holdsArrays', 'shop.a', { index: 'n_1' })], 'no error'],
  ['a write to what the commit creates', [define('shop.b'), effect('insert', 'shop.b')], 'no error'],
  ['a write after a rename', [effect('rename', 'shop.a', { to: 'shop.b' }), effect('insert', 'shop.b')], 'no error'],
  ['the drop of a view', [effect('drop', 'shop.view')], 'no error'],
  ['a validator, which apply never runs', [define('shop.b', { validator: { $unknown: 1 } })], 'no error'],
  ['a write to nothing', [effect('insert', 'shop.b')], 26],
  ['a write to a view', [effect('insert', 'shop.view')], 26],
  ['a write after a drop', [effect('drop', 'shop.a'), effect('delete', 'shop.a')], 26],
  ['a backfill of a dropped index', [define('shop.a'), effect('backfill', 'shop.a', { index: 'n_1' })], 27],
  ['an index that does not compile', [define('shop.a', {}, { key: {}, name: 'none' })], 67],
])('%s', (_, effects, outcome) => {
  expect(codeOf(() => rehearse(catalog, effects))).toBe(outcome);
});
