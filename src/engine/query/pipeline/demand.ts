import { Doc } from '../../base/bson/document.js';
import { isNumeric } from '../../base/bson/numbers.js';
import type { Value } from '../../base/bson/value.js';

/**
 * What is wanted of the documents that a query finds.
 *
 * - `documents`: They are passed on in order, and may be kept.
 * - `contents`: They are read in any order, and whatever is kept of them is copied.
 * - `count`: Nothing reads them.
 */
export type Demand = 'documents' | 'contents' | 'count';

const nameOf = (stage: Doc | undefined) => stage?.fields[0]?.[0];

const isConstant = (spec: Value | undefined) => spec === null || isNumeric(spec);

/** Drivers send `countDocuments` as `{$group: {_id: 1, n: {$sum: 1}}}`. */
function onlyCounts(stage: Doc | undefined): boolean {
  const group = stage?.get('$group');
  if (!(group instanceof Doc)) return nameOf(stage) === '$count';
  return group.fields.every(([name, spec]) =>
    name === '_id'
      ? isConstant(spec)
      : spec instanceof Doc && (isConstant(spec.get('$sum')) || spec.get('$count') !== undefined),
  );
}

/** What valid stages want of the documents that go into the first of them. */
export function demandOf(stages: readonly Doc[]): Demand {
  if (onlyCounts(stages.find((stage) => nameOf(stage) !== '$skip' && nameOf(stage) !== '$limit'))) return 'count';
  return nameOf(stages[0]) === '$group' ? 'contents' : 'documents';
}
