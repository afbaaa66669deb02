import { compareValues } from '../../base/bson/compare.js';
import type { Doc } from '../../base/bson/document.js';
import type { Key } from '../../base/bson/key.js';
import type { IndexDefinition } from './definition.js';

type KeyValues = ReadonlyMap<Key, readonly Doc[]>;

/** The first of `values` that one of `others` equals, under the index's collation. */
export const firstShared = ({ collation }: IndexDefinition, values: readonly Doc[], others: readonly Doc[] = []) =>
  values.find((value) => others.some((other) => compareValues(value, other, collation) === 0));

/** The values that a change adds to an index and removes from it, by their keys. */
export function changedKeyValues(
  index: IndexDefinition,
  before: Doc | undefined,
  after: Doc | undefined,
): { taken: KeyValues; freed: KeyValues } {
  const keyValuesOf = (doc: Doc | undefined): KeyValues => (doc ? index.keyValues(doc) : new Map());
  const without = (all: KeyValues, others: KeyValues): KeyValues =>
    new Map(
      [...all]
        .map(([key, values]) => [key, values.filter((value) => !firstShared(index, [value], others.get(key)))] as const)
        .filter(([, values]) => values.length > 0),
    );
  const [old, present] = [keyValuesOf(before), keyValuesOf(after)];
  return { taken: without(present, old), freed: without(old, present) };
}
