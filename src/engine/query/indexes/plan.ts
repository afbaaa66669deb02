import { compareValues } from '../../bson/compare.js';
import { Doc } from '../../bson/document.js';
import { formatValue } from '../../bson/format.js';
import { EVERYTHING, encodeKey, type Key, type Span } from '../../bson/key.js';
import { isArray, Regex, UNDEFINED, type Value } from '../../bson/value.js';
import { CommandError } from '../../errors.js';
import { INDEX_KEY_BYTES_MAX, PLAN_SPANS_MAX } from '../../limits.js';
import type { Environment } from '../environment.js';
import type { Condition } from '../match/condition.js';
import { parseFilter } from '../match/parse.js';
import { type KeyField, naturalDirection, parseSort } from '../sort.js';
import { boundsOf, type Interval, mayHoldStrings, union } from './bounds.js';
import { holdsEveryMatch } from './coverage.js';
import { ID_INDEX, type IndexDefinition } from './definition.js';

export interface Query {
  readonly filter: Doc;
  readonly sort?: Doc | undefined;
  readonly hint?: Value | undefined;
}

export interface AvailableIndex {
  readonly definition: IndexDefinition;
  /** Whether any document ever had an array on one of its paths. */
  readonly multikey: boolean;
}

export interface Plan {
  /** `undefined` scans the documents by their `_id` keys. */
  readonly index: IndexDefinition | undefined;
  /**
   * Ascending and disjoint, over entries that are an index key followed by the `_id` key. They hold more than the
   * matches, so the filter must still be applied, and a multikey index may give a document more than once.
   */
  readonly spans: readonly Span[];
  readonly reverse: boolean;
  /** Whether the order of the scan is the order that was asked for. */
  readonly sorted: boolean;
}

const BY_ID: AvailableIndex = { definition: ID_INDEX, multikey: false };

/** The `_id` key, if the filter pins `_id` to one value. Its other conditions still have to be checked. */
export function pointKey(filter: Doc, env: Environment): Key | undefined {
  let id = filter.get('_id');
  if (id instanceof Doc && id.fields[0]?.[0].startsWith('$')) {
    id = id.fields[0][0] === '$eq' ? id.fields[0][1] : undefined;
  }
  if (id === undefined || id === UNDEFINED || id instanceof Regex || isArray(id)) return undefined;
  return env.collation && mayHoldStrings(id) ? undefined : encodeKey(id);
}

/** @param indexes The secondary ones. */
export function planQuery(query: Query, indexes: readonly AvailableIndex[], env: Environment): Plan {
  const { sort = Doc.EMPTY, hint = Doc.EMPTY } = query;
  const condition = parseFilter(query.filter);
  const naturalSort = naturalDirection(sort);
  const order = naturalSort ? [] : parseSort(sort);
  const hasHint = !(hint instanceof Doc && hint.isEmpty);
  const naturalHint = hint instanceof Doc ? naturalDirection(hint) : undefined;
  if (naturalSort && hasHint && naturalHint !== naturalSort) {
    throw new CommandError('BadValue', 'a $natural sort takes no hint but the same $natural one');
  }
  const natural = naturalSort ?? naturalHint;
  if (natural) {
    const { plan } = consider(BY_ID, condition, order, env);
    return order.length > 0 && plan.sorted ? plan : { ...plan, reverse: natural < 0 };
  }
  // As in MongoDB, a hinted index is used even if it is sparse or partial and so leaves matches out.
  if (hasHint) return consider(hinted(hint, indexes), condition, order, env).plan;

  let best = consider(BY_ID, condition, order, env);
  for (const index of indexes) {
    if (index.definition.hidden || !holdsEveryMatch(index.definition, condition, env.collation)) continue;
    const candidate = consider(index, condition, order, env);
    if (candidate.cost < best.cost) best = candidate;
  }
  return best.plan;
}

function hinted(hint: Value, indexes: readonly AvailableIndex[]): AvailableIndex {
  if (typeof hint !== 'string' && !(hint instanceof Doc)) {
    throw new CommandError('FailedToParse', 'a hint must be the name or the key pattern of an index');
  }
  const [index, another] = [BY_ID, ...indexes].filter(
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

// There are no statistics, so plans are ranked by a guess at the share of the collection that they read.
const EQUALITY_SHARE = 0.001;
const UNIQUE_SHARE = 1e-12;
const RANGE_SHARE = 0.2;
const SUBSET_SHARE = 0.5;
/** An index entry costs a look-up of its document. */
const LOOKUP_COST = 1.5;
/** A sort must read every match before it gives the first. */
const SORT_COST = 4;

const UNBOUNDED: readonly Interval[] = [{ ...EVERYTHING, exact: true }];

interface Scan {
  readonly spans: readonly Interval[];
  readonly share: number;
  /** How many leading fields have one value throughout. */
  readonly fixedCount: number;
}

function consider(index: AvailableIndex, condition: Condition, order: readonly KeyField[], env: Environment) {
  const { definition } = index;
  const { spans, share, fixedCount } = bestScan(index, condition, env);
  const direction = order.length === 0 ? 1 : scanDirection(index, fixedCount, order, env);
  const isSecondary = index !== BY_ID;
  const plan: Plan = {
    index: isSecondary ? definition : undefined,
    spans: spans.map(({ from, to }) => ({ from, to })),
    reverse: direction === -1,
    sorted: direction !== undefined,
  };
  const subset = definition.partial || definition.sparse ? SUBSET_SHARE : 1;
  return { plan, cost: share * subset * (isSecondary ? LOOKUP_COST : 1) * (plan.sorted ? 1 : SORT_COST) };
}

/** The branches of an `$or` may each bound several fields, which bounding the fields one by one would lose. */
function bestScan(index: AvailableIndex, condition: Condition, env: Environment): Scan {
  const whole = scanOf(index, condition, env);
  if (condition.op !== '$or' || index.definition.fields.length === 1) return whole;
  const spansMax = PLAN_SPANS_MAX / condition.clauses.length;
  const branches = condition.clauses.map((clause) => scanOf(index, clause, env, spansMax));
  const share = branches.reduce((sum, branch) => sum + branch.share, 0);
  if (share >= whole.share) return whole;
  return { spans: union(branches.flatMap((branch) => branch.spans)), share, fixedCount: 0 };
}

const lengthOf = (spans: readonly Span[]): number => spans.reduce((sum, span) => sum + span.from.length, 0);

function extend(prefixes: readonly Interval[], bounds: readonly Interval[]): Interval[] {
  const spans = [];
  for (const { from: prefix } of prefixes) {
    for (const { from, to, exact } of bounds) spans.push({ from: prefix + from, to: prefix + to, exact });
  }
  return spans;
}

function scanOf(index: AvailableIndex, condition: Condition, env: Environment, spansMax = PLAN_SPANS_MAX): Scan {
  const { definition, multikey } = index;
  let spans: readonly Interval[] = UNBOUNDED;
  let share = 1;
  let fixedCount = 0;
  for (const [at, { path, descending }] of definition.fields.entries()) {
    // Fields under one name may lie in one array, and then be matched by different elements of it.
    if (multikey && definition.fields.slice(0, at).some((earlier) => earlier.path[0] === path[0])) break;
    const bounds = boundsOf(condition, { path, descending, multikey, collation: env.collation });
    if (!bounds || (spans.length > 1 && spans.length * bounds.length > spansMax)) break;
    if (lengthOf(spans) * bounds.length + spans.length * lengthOf(bounds) > INDEX_KEY_BYTES_MAX) break;
    spans = extend(spans, bounds);
    if (!bounds.every((interval) => interval.exact)) return { spans, share: share * RANGE_SHARE, fixedCount };
    if (spans.length === 1) fixedCount++;
    const isLookup = definition.unique && at === definition.fields.length - 1;
    share = isLookup ? spans.length * UNIQUE_SHARE : share * Math.min(bounds.length * EQUALITY_SHARE, RANGE_SHARE);
  }
  return { spans, share, fixedCount };
}

/** The direction in which scanning the index gives the order, if there is one. */
function scanDirection(index: AvailableIndex, fixedCount: number, order: readonly KeyField[], env: Environment) {
  if (index.multikey || env.collation) return undefined;
  const fields = [...index.definition.fields, ...ID_INDEX.fields];
  const fixed = fields.slice(0, fixedCount);
  const varying = order.filter(({ name }) => !fixed.some((field) => field.name === name));
  let direction: 1 | -1 | undefined;
  for (const [at, wanted] of varying.entries()) {
    const field = fields[fixedCount + at];
    if (field?.name !== wanted.name) return undefined;
    const needed = field.descending === wanted.descending ? 1 : -1;
    if (needed !== (direction ?? needed)) return undefined;
    direction = needed;
    // No two documents share an `_id`, so later fields decide nothing.
    if (field.name === '_id') break;
  }
  return direction ?? 1;
}
