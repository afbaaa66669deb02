import type { Doc } from '../../../base/bson/document.js';
import { EVERYTHING, type Key, type Span } from '../../../base/bson/key.js';
import { INDEX_KEY_BYTES_MAX, PLAN_SPANS_MAX } from '../../../base/limits.js';
import type { Environment } from '../../environment.js';
import type { Condition } from '../../match/condition.js';
import { boundsOf } from '../bounds.js';
import type { IndexDefinition } from '../definition.js';
import { areExact, coarsened, type Interval } from '../intervals.js';

export interface AvailableIndex {
  readonly definition: IndexDefinition;
  /** A bit for each field on whose path any document ever had an array. */
  readonly arrayFields: number;
}

export interface IndexScan {
  /** `undefined` scans the documents by their `_id` keys. */
  readonly index: IndexDefinition | undefined;
  /**
   * Ascending and disjoint, over entries that are an index key followed by the `_id` key. They may hold more than
   * the matches, and a multikey index may give a document more than once.
   */
  readonly spans: readonly Span[];
  readonly reverse: boolean;
  /** Whether the spans hold nothing but matches, for as long as the index holds no array. */
  readonly isExact?: boolean;
  /** What `explain` calls a scan for a search. */
  readonly stage?: 'TEXT_MATCH' | 'GEO_NEAR_2D' | 'GEO_NEAR_2DSPHERE';
}

export interface Plan {
  /** Several are the branches of an `$or`, and may find the same documents. */
  readonly scans: readonly IndexScan[];
  /** Whether the order of the scan is the order that was asked for. */
  readonly sorted: boolean;
  /** Under another collation than the index's, it is only so if the index has nothing in this span, where it keeps its strings. */
  readonly sortedUnlessIn?: Span | undefined;
  /** A guess at how much of the collection it reads, from 0 to 1. */
  readonly share: number;
  readonly cost: number;
  /** Given, it reads the plan's one index in an order of its own, and may need only a part of the spans. */
  readonly walk?: (<T extends Row>(access: IndexAccess<T>) => AsyncIterable<readonly T[]>) | undefined;
}

export interface Row {
  readonly document: Doc;
}

/** How a plan that chooses its spans as it goes reads its index. */
export interface IndexAccess<T extends Row> {
  /** The matches in the spans, in the order of the index, but for those that it has given before. No batch is empty. */
  read(spans: readonly Span[]): AsyncGenerator<readonly T[]>;
  holdsMoreThan(count: number, span: Span): Promise<boolean>;
  isMultikey(): boolean;
}

export const byCost = (a: Plan, b: Plan): number => a.cost - b.cost;

// Plans are ranked by a guess at the share of the collection that they read.
export const EQUALITY_SHARE = 0.001;
const UNIQUE_SHARE = 1e-12;
export const RANGE_SHARE = 0.2;
const NEGATION_SHARE = 0.9;

const UNBOUNDED: readonly Interval[] = [{ ...EVERYTHING, exact: true }];

interface Scan {
  readonly spans: readonly Interval[];
  readonly share: number;
  /** How many leading fields narrow the spans. */
  readonly boundedCount: number;
  /** How many leading fields have one value in each span. */
  readonly exactCount: number;
  /** How many leading fields have one value throughout. */
  readonly fixedCount: number;
  /** The key of those values. */
  readonly fixedKey: Key;
}

export const isMultikey = ({ arrayFields }: AvailableIndex, at: number): boolean => ((arrayFields >> at) & 1) === 1;

const lengthOf = (spans: readonly Span[]): number => spans.reduce((sum, span) => sum + span.from.length, 0);

function extend(prefixes: readonly Interval[], bounds: readonly Interval[]): Interval[] {
  const spans = [];
  for (const { from: prefix } of prefixes) {
    for (const { from, to, exact } of bounds) spans.push({ from: prefix + from, to: prefix + to, exact });
  }
  return spans;
}

/** The spans that hold every match, by the first so many fields of an index. */
export function scanOf(
  index: AvailableIndex,
  condition: Condition,
  env: Environment,
  fieldCount = index.definition.fields.length,
): Scan {
  const { definition } = index;
  const [collation, keyCollation] = [env.collation, definition.collation];
  let spans: readonly Interval[] = UNBOUNDED;
  let share = 1;
  let exactCount = 0;
  let fixedCount = 0;
  let fixedKey = '';
  for (const [at, { path, descending }] of definition.fields.entries()) {
    if (at === fieldCount) break;
    const multikey = isMultikey(index, at);
    // Fields under one name may lie in one array, and then be matched by different elements of it.
    if (multikey && definition.fields.slice(0, at).some((earlier) => earlier.path[0] === path[0])) break;
    let bounds = boundsOf(condition, {
      path,
      descending,
      multikey,
      collation,
      keyCollation,
      variables: env.variables,
      grid: definition.grids?.[at],
    });
    if (!bounds || (spans.length > 1 && spans.length * bounds.length > PLAN_SPANS_MAX)) break;
    if (spans === UNBOUNDED) spans = bounds;
    else {
      bounds = coarsened(bounds);
      if (lengthOf(spans) * bounds.length + spans.length * lengthOf(bounds) > INDEX_KEY_BYTES_MAX) break;
      spans = extend(spans, bounds);
    }
    if (!areExact(bounds)) {
      const isNegation = bounds[0]?.from === EVERYTHING.from && bounds.at(-1)?.to === EVERYTHING.to;
      share *= isNegation ? NEGATION_SHARE : RANGE_SHARE;
      return { spans, share, boundedCount: exactCount + 1, exactCount, fixedCount, fixedKey };
    }
    exactCount++;
    if (spans.length === 1) [fixedCount, fixedKey] = [fixedCount + 1, (spans[0] as Span).from];
    const isLookup = definition.unique && at === definition.fields.length - 1;
    share = isLookup ? spans.length * UNIQUE_SHARE : share * Math.min(bounds.length * EQUALITY_SHARE, RANGE_SHARE);
  }
  return { spans, share, boundedCount: exactCount, exactCount, fixedCount, fixedKey };
}
