import { isSameCollation } from '../../../base/bson/collation.js';
import { compareValues } from '../../../base/bson/compare.js';
import { Doc } from '../../../base/bson/document.js';
import { formatValue } from '../../../base/bson/format.js';
import { encodeKey, type Key, type Span } from '../../../base/bson/key.js';
import { Rank } from '../../../base/bson/order.js';
import { isArray, Regex, UNDEFINED, type Value } from '../../../base/bson/value.js';
import { CommandError } from '../../../base/errors.js';
import { PLAN_SPANS_MAX } from '../../../base/limits.js';
import type { Environment } from '../../environment.js';
import { allOf, type Condition, conjunctsOf, type Logical, type Path } from '../../match/condition.js';
import { parseFilter } from '../../match/parse.js';
import { mayHoldStrings } from '../../match/value-set.js';
import { type KeyField, naturalDirection, parseSort } from '../../sort.js';
import { boundsOf } from '../bounds.js';
import { withLogicLifted } from '../comparisons.js';
import { ID_INDEX, type IndexDefinition } from '../definition.js';
import { union } from '../intervals.js';
import { termPlaceIn } from '../keys/text-keys.js';
import { wildcardSpans } from '../wildcard.js';
import { holdsEveryMatch } from './coverage.js';
import { boundsDecide } from './exactness.js';
import {
  type AvailableIndex,
  byCost,
  EQUALITY_SHARE,
  type IndexScan,
  isMultikey,
  type Plan,
  RANGE_SHARE,
  scanOf,
} from './scan.js';

export interface Query {
  readonly filter: Doc;
  readonly sort?: Doc | undefined;
  readonly hint?: Value | undefined;
}

type Order = readonly KeyField[];

const BY_ID: AvailableIndex = { definition: ID_INDEX, arrayFields: 0 };

/** The `_id` key, if the filter pins `_id` to one value. Its other conditions still have to be checked. */
export function pointKey(filter: Doc, env: Environment): Key | undefined {
  let id = filter.get('_id');
  if (id instanceof Doc && id.fields[0]?.[0].startsWith('$')) {
    id = id.fields[0][0] === '$eq' ? id.fields[0][1] : undefined;
  }
  if (id === undefined || id === UNDEFINED || id instanceof Regex || isArray(id)) return undefined;
  return env.collation && mayHoldStrings(id) ? undefined : encodeKey(id);
}

/**
 * The plan that looks best, followed by those that look worse and yet could be better, for an index can find far
 * more or fewer documents than the shape of a filter suggests.
 *
 * @param indexes The secondary ones.
 */
export function planQuery(query: Query, indexes: readonly AvailableIndex[], env: Environment): [Plan, ...Plan[]] {
  const { sort = Doc.EMPTY, hint = Doc.EMPTY } = query;
  const condition = withLogicLifted(parseFilter(query.filter), env.variables);
  const naturalSort = naturalDirection(sort);
  const order = naturalSort ? [] : parseSort(sort);
  const hasHint = !(hint instanceof Doc && hint.isEmpty);
  const naturalHint = hint instanceof Doc ? naturalDirection(hint) : undefined;
  if (naturalSort && hasHint && naturalHint !== naturalSort) {
    throw new CommandError('BadValue', 'a $natural sort takes no hint but the same $natural one');
  }
  const natural = naturalSort ?? naturalHint;
  if (natural) {
    const plan = consider(BY_ID, condition, order, env);
    if (order.length > 0 && plan.sorted && !plan.sortedUnlessIn) return [plan];
    return [
      {
        ...(order.length > 0 ? unsorted(plan) : plan),
        scans: plan.scans.map((scan) => ({ ...scan, reverse: natural < 0 })),
      },
    ];
  }
  // As in MongoDB, a hinted index is used even if it is sparse or partial and so leaves matches out.
  if (hasHint) {
    const plan = consider(hinted(hint, indexes), condition, order, env);
    if (plan.cost === UNUSABLE)
      throw new CommandError('NoQueryExecutionPlans', 'the hinted wildcard index cannot answer this filter');
    return [plan];
  }

  const visible = indexes.filter(({ definition }) => !definition.hidden);
  const plans = plansOnOneIndex(visible, condition, order, env);
  const planBranch = (branch: Condition) => plansOnOneIndex(visible, branch, [], env).sort(byCost)[0] as Plan;
  for (const clause of conjunctsOf(condition)) {
    if (clause.op === '$or' && visible.length > 0) plans.push(...plansByBranch(clause, condition, order, planBranch));
  }
  const [best, ...others] = plans.sort(byCost) as [Plan, ...Plan[]];
  if (best.share < EQUALITY_SHARE ** 3) return [best];
  // If the best turns out to give no order, a plain scan may beat it.
  const isRival = ({ share, scans }: Plan) => share < 1 || (best.sortedUnlessIn !== undefined && !scans[0]?.index);
  return [best, ...others.filter(isRival)];
}

export function plansOnOneIndex(
  indexes: readonly AvailableIndex[],
  condition: Condition,
  order: Order,
  env: Environment,
) {
  const usable = indexes.filter(
    (index) => suits(index, condition, env) && holdsEveryMatch(index.definition, condition, env.collation),
  );
  return [BY_ID, ...usable].map((index) => consider(index, condition, order, env));
}

/** A text index serves only `$text`. A geospatial one lacks the documents without geometry, which an area rules out. */
function suits({ definition }: AvailableIndex, condition: Condition, env: Environment): boolean {
  if (definition.kind === 'ordered') return true;
  return definition.fields.some(({ path }, at) => {
    const grid = definition.grids?.[at];
    return (
      grid && boundsOf(condition, { ...env, path, grid, descending: false, multikey: true, keyCollation: undefined })
    );
  });
}

/** Reads each branch of an `$or` through the index that suits it. There is no such plan if one branch has none. */
export function plansByBranch(
  or: Logical,
  whole: Condition,
  order: Order,
  planBranch: (branch: Condition) => Plan,
): Plan[] {
  const shared = conjunctsOf(whole).filter((clause) => !('clauses' in clause));
  if (or.clauses.length * (1 + shared.length) > PLAN_SPANS_MAX) return [];
  const spansByIndex = new Map<IndexDefinition | undefined, Span[][]>();
  let [share, cost, spanCount] = [0, 0, 0];
  for (const branch of or.clauses) {
    const plan = planBranch(allOf([branch, ...shared]));
    const { index, spans } = plan.scans[0] as IndexScan;
    spanCount += spans.length;
    if (plan.share >= 1 || spanCount > 10 * PLAN_SPANS_MAX) return [];
    if (!spansByIndex.get(index)?.push([...spans])) spansByIndex.set(index, [[...spans]]);
    share += plan.share;
    cost += plan.cost;
  }
  const scans = [...spansByIndex].map(([index, spans]) => ({
    index,
    spans: union(spans.flat().map((span) => ({ ...span, exact: false }))),
    reverse: false,
  }));
  const sorted = order.length === 0;
  return [
    {
      scans,
      sorted,
      share: Math.min(share, SUBSET_SHARE),
      cost: Math.min(cost, SUBSET_SHARE) * (sorted ? 1 : SORT_COST),
    },
  ];
}

export function hinted(hint: Value, indexes: readonly AvailableIndex[]): AvailableIndex {
  if (typeof hint !== 'string' && !(hint instanceof Doc)) {
    throw new CommandError('FailedToParse', 'a hint must be the name or the key pattern of an index');
  }
  const named = indexes.filter(({ definition }) => definition.name !== ID_INDEX.name);
  const [index, another] = [BY_ID, ...named].filter(
    ({ definition: { name, keyPattern, hidden } }) =>
      !hidden && (hint === name || compareValues(hint, keyPattern) === 0),
  );
  if (!index) {
    throw new CommandError('BadValue', `hint provided does not correspond to an existing index: ${formatValue(hint)}`);
  }
  if (another) {
    throw new CommandError('IndexNotFound', `the hint ${formatValue(hint)} matches several indexes; use a name`);
  }
  return index;
}

const SUBSET_SHARE = 0.5;
/** An index entry costs a look-up of its document. */
const LOOKUP_COST = 1.5;
/** A sort must read every match before it gives the first. */
const SORT_COST = 4;
const UNUSABLE = Number.MAX_VALUE;

function consider(index: AvailableIndex, condition: Condition, order: Order, env: Environment): Plan {
  const { definition } = index;
  if (definition.wildcardRoot) return considerWildcard(definition, definition.wildcardRoot, condition, order, env);
  const {
    spans,
    share: bounded,
    boundedCount,
    fixedCount,
    fixedKey,
  } = scanOf(index, condition, env, definition.text && termPlaceIn(definition.fields));
  const fields = [...definition.fields, ...ID_INDEX.fields];
  const varying = order.filter(({ name }) => !fields.slice(0, fixedCount).some((field) => field.name === name));
  // The `_id` that ends every entry is kept byte for byte, whatever the index's collation.
  const collationOf = ({ name }: KeyField) =>
    definition.fields.some((field) => field.name === name) ? definition.collation : undefined;
  const misordersStrings = varying.some((field) => !isSameCollation(collationOf(field), env.collation));
  // An array sorts by its least or greatest element, which need not be one that the scan meets.
  const sortsArrays = definition.fields.some(
    ({ name }, at) => isMultikey(index, at) && order.some((each) => each.name === name),
  );
  const direction =
    sortsArrays || (definition.kind !== 'ordered' && varying.length > 0) || (misordersStrings && varying.length > 1)
      ? undefined
      : scanDirection(fields.slice(fixedCount), varying);
  const isSecondary = index !== BY_ID;
  const sorted = direction !== undefined;
  const share = bounded * (definition.partial || definition.sparse ? SUBSET_SHARE : 1);
  const isPlain = definition.kind === 'ordered' && !definition.collation && !env.collation;
  const isExact = isPlain && boundsDecide(condition, definition.fields.slice(0, boundedCount));
  return {
    scans: [{ index: isSecondary ? definition : undefined, spans, reverse: direction === -1, isExact }],
    sorted,
    sortedUnlessIn: sorted && misordersStrings ? stringsAfter(fixedKey, fields[fixedCount] as KeyField) : undefined,
    share,
    cost: share * (isSecondary ? LOOKUP_COST : 1) * (sorted ? 1 : SORT_COST),
  };
}

function considerWildcard(
  index: IndexDefinition,
  root: Path,
  condition: Condition,
  order: Order,
  env: Environment,
): Plan {
  const spans = wildcardSpans(index.collation, root, condition, env);
  const sorted = order.length === 0;
  const scans = [{ index, spans: spans ?? [], reverse: false }];
  if (!spans) return { scans, sorted, share: 1, cost: UNUSABLE };
  const share = spans.every(({ exact }) => exact) ? Math.min(spans.length * EQUALITY_SHARE, RANGE_SHARE) : RANGE_SHARE;
  return { scans, sorted, share, cost: share * LOOKUP_COST * (sorted ? 1 : SORT_COST) };
}

/** Where the values that are or may hold strings lie. */
function stringsAfter(prefix: Key, { descending }: KeyField): Span {
  const [first, last] = descending ? [0x100 - Rank.array, 0x100 - Rank.string] : [Rank.string, Rank.array];
  return { from: prefix + String.fromCharCode(first), to: prefix + String.fromCharCode(last + 1) };
}

/** For a plan whose order turns out to rest on strings. */
export const unsorted = (plan: Plan): Plan => ({
  ...plan,
  sorted: false,
  sortedUnlessIn: undefined,
  cost: plan.cost * SORT_COST,
});

/** The direction in which scanning the index gives the order, if there is one. */
function scanDirection(fields: Order, order: Order) {
  let direction: 1 | -1 | undefined;
  for (const [at, wanted] of order.entries()) {
    const field = fields[at];
    if (field?.name !== wanted.name) return undefined;
    const needed = field.descending === wanted.descending ? 1 : -1;
    if (needed !== (direction ?? needed)) return undefined;
    direction = needed;
    // No two documents share an `_id`, so later fields decide nothing.
    if (field.name === '_id') break;
  }
  return direction ?? 1;
}
