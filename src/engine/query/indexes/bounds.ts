import { type Collation, isSameCollation } from '../../base/bson/collation.js';
import { EVERYTHING, encodeKey, invertKey, KEY_END, type Key, stringKeyPrefix } from '../../base/bson/key.js';
import { Rank, rankOf } from '../../base/bson/order.js';
import { isArray, type Regex, UNDEFINED, type Value } from '../../base/bson/value.js';
import { PLAN_SPANS_MAX, REWORKED_SPANS_MAX } from '../../base/limits.js';
import type { Environment } from '../environment.js';
import type { Grid } from '../geo/cells.js';
import { type Comparison, type Condition, type Leaf, positionOf } from '../match/condition.js';
import { preparedListOf } from '../match/long-lists.js';
import { mayHoldStrings } from '../match/value-set.js';
import { compileRegex } from '../regex.js';
import type { KeyField } from '../sort.js';
import { comparisonIn, type FieldComparison } from './comparisons.js';
import { areExact, coarsened, type Interval, intersection, union } from './intervals.js';
import { keysMeeting } from './keys/geo-keys.js';

/** Ascending and disjoint. `undefined` leaves the field unbounded. */
export type Bounds = readonly Interval[] | undefined;

export interface BoundedField extends Pick<KeyField, 'path' | 'descending'> {
  readonly multikey: boolean;
  /** The query's. */
  readonly collation: Collation | undefined;
  /** The index's. Under another, its keys can only find strings that are equal byte for byte. */
  readonly keyCollation: Collation | undefined;
  readonly variables: Environment['variables'];
  /** If the field is geospatial. Its keys are then cells, and only an area bounds them. */
  readonly grid?: Grid | undefined;
}

/** Intervals that hold at least one of the field's keys for every document that meets the condition. */
export function boundsOf(condition: Condition, field: BoundedField, depth = 0): Bounds {
  switch (condition.op) {
    case '$and': {
      const known = condition.clauses.map((clause) => boundsOf(clause, field, depth)).filter((each) => !!each);
      if (known.length === 0) return undefined;
      // Different elements of an array may meet different clauses, unless the clauses are on one element.
      // So may different cells of one shape.
      if (!field.multikey || (depth === field.path.length && !field.grid)) return intersection(known);
      return known.find(areExact) ?? known[0];
    }
    case '$or':
      return unionOfAll(condition.clauses, (clause) => boundsOf(clause, field, depth));
    case '$nor': {
      if (field.multikey || field.grid || depth > 0) return undefined;
      const known = condition.clauses.map((clause) => negated(clause, field)).filter((each) => !!each);
      return known.length > 0 ? intersection(known) : undefined;
    }
    case '$expr': {
      const comparison = comparisonIn(condition.spec, field.path.join('.'), field.variables);
      return comparison && !field.multikey && !field.grid ? ordered(comparison, field) : undefined;
    }
    case '$jsonSchema':
    case '$text':
    case '$near':
      return undefined;
    default: {
      if (condition.path.some((part, at) => part !== field.path[depth + at])) return undefined;
      const reached = depth + condition.path.length;
      // A numeric part may be read as a position or as a name, and keys are made under one reading only.
      if (field.multikey && field.path.some((part) => positionOf(part) >= 0)) return undefined;
      if (condition.op !== '$elemMatch') {
        return reached === field.path.length ? leafBounds(condition, field) : undefined;
      }
      const onElement = reached === field.path.length;
      const isNested = depth > 0 && condition.path.length === 0;
      return condition.onFields === onElement || isNested ? undefined : boundsOf(condition.condition, field, reached);
    }
  }
}

/** For a field without arrays. What is left out must be exactly what matches. */
function negated(condition: Condition, field: BoundedField): Bounds {
  if (!('path' in condition) || condition.path.join('.') !== field.path.join('.')) return undefined;
  if (condition.op === '$exists') return equalTo(null, field);
  const values = condition.op === '$eq' ? [condition.value] : condition.op === '$in' ? condition.values : [];
  if (values.length === 0 || values.length > PLAN_SPANS_MAX) return undefined;
  if (!values.every((value) => keysAgreeOn(value, field))) return undefined;
  const gaps: Interval[] = [];
  let { from } = EVERYTHING;
  for (const point of equalToAny(values, field) ?? []) {
    gaps.push({ from, to: point.from, exact: false });
    from = point.to;
  }
  gaps.push({ from, to: EVERYTHING.to, exact: false });
  return gaps;
}

/** An expression compares across types. To it a missing field is below null, though it has the key of null. */
function ordered({ op, value }: FieldComparison, field: BoundedField): Bounds {
  if (rankOf(value) < Rank.null) return undefined;
  if (op === '$eq') return equalTo(value, field);
  if (!keysAgreeOn(value, field)) return undefined;
  const key = encodeKey(value, field.descending, field.keyCollation);
  const isUpTo = op.startsWith('$gt') === field.descending;
  return [
    isUpTo
      ? { from: EVERYTHING.from, to: key + KEY_END, exact: false }
      : { from: key, to: EVERYTHING.to, exact: false },
  ];
}

function cellsMeeting(leaf: Leaf, grid: Grid, hasShapes: boolean): Bounds {
  const cells = 'area' in leaf ? grid.cover(leaf.area) : undefined;
  return cells && union(keysMeeting(cells, hasShapes).map((span) => ({ ...span, exact: false })));
}

function leafBounds(leaf: Leaf, field: BoundedField): Bounds {
  if (field.grid) return cellsMeeting(leaf, field.grid, field.multikey);
  switch (leaf.op) {
    case '$eq':
      return equalTo(leaf.value, field);
    case '$in':
      return leaf.regexes.length === 0
        ? equalToAny(leaf.values, field)
        : unionOfAll(
            [equalToAny(leaf.values, field), unionOfAll(leaf.regexes, (regex) => matching(regex, field))],
            (each) => each,
          );
    case '$regex':
      return matching(leaf.regex, field);
    case '$lt':
    case '$lte':
    case '$gt':
    case '$gte':
      return comparedTo(leaf.op, leaf.value, field);
    default:
      return undefined;
  }
}

/** Whether the index's keys compare with the value's key as the query compares with the value. */
const keysAgreeOn = (value: Value, { collation, keyCollation }: BoundedField): boolean =>
  !mayHoldStrings(value) || isSameCollation(collation, keyCollation);

const beginningWith = (prefix: Key, exact: boolean): Interval => ({ from: prefix, to: prefix + KEY_END, exact });

function equalTo(value: Value, { descending, collation, keyCollation, multikey }: BoundedField): Bounds {
  if (collation && mayHoldStrings(value) && !isSameCollation(collation, keyCollation)) return undefined;
  const point = (each: Value) => beginningWith(encodeKey(each, descending, keyCollation), true);
  if (!isArray(value) || !multikey) return [point(value)];
  // An equal array is indexed by its elements, and one that holds it as an element by the array itself.
  return union([point(value), point(value.length > 0 ? (value[0] as Value) : UNDEFINED)]);
}

/** A list may have a million values, so their keys are sorted as plain strings before any interval is made. */
function equalToAny(values: readonly Value[], field: BoundedField): Bounds {
  const { points } = (preparedListOf(values, field.collation) && preparedListOf(values, field.keyCollation)) ?? {};
  if (points) return field.descending ? descendingOf(points) : points;
  if (values.length > REWORKED_SPANS_MAX || !values.every((value) => keysAgreeOn(value, field))) return undefined;
  if (values.some(isArray)) return unionOfAll(values, (value) => equalTo(value, field));
  const keys = values.map((value) => encodeKey(value, field.descending, field.keyCollation)).sort();
  return keys.filter((key, at) => at === 0 || key !== keys[at - 1]).map((key) => beginningWith(key, true));
}

/** From the points of an ascending field to those of a descending one. */
const descendingOf = (points: readonly Interval[]): Interval[] =>
  coarsened(points)
    .map(({ from, to, exact }) => {
      const last = invertKey(from);
      return { from: exact ? last : invertKey(to.slice(0, -1)), to: last + KEY_END, exact };
    })
    .reverse();

function matching(regex: Regex, { descending, keyCollation }: BoundedField): Bounds {
  if (keyCollation) return undefined;
  const prefix = stringKeyPrefix(compileRegex(regex.pattern, regex.flags).prefix);
  const strings = beginningWith(descending ? invertKey(prefix) : prefix, false);
  return union([strings, beginningWith(encodeKey(regex, descending), true)]);
}

function comparedTo(op: Comparison, value: Value, field: BoundedField): Bounds {
  const { descending, keyCollation } = field;
  const rank = rankOf(value);
  if (rank === Rank.minKey || rank === Rank.maxKey || rank === Rank.array) return undefined;
  if (!keysAgreeOn(value, field)) return undefined;
  const lastRank = rank === Rank.number ? Rank.string - 1 : rank;
  const [first, last] = descending ? [0x100 - lastRank, 0x100 - rank] : [rank, lastRank];
  const key = encodeKey(value, descending, keyCollation);
  const inclusive = op.endsWith('e');
  const interval =
    op.startsWith('$gt') === descending
      ? { from: String.fromCharCode(first), to: inclusive ? key + KEY_END : key, exact: false }
      : { from: inclusive ? key : key + KEY_END, to: String.fromCharCode(last + 1), exact: false };
  return interval.from < interval.to ? [interval] : [];
}

/** Gives up at the first that leaves the field unbounded. */
function unionOfAll<T>(alternatives: readonly T[], boundsOfOne: (alternative: T) => Bounds): Bounds {
  const all: (readonly Interval[])[] = [];
  let count = 0;
  for (const alternative of alternatives) {
    const bounds = boundsOfOne(alternative);
    if (!bounds) return undefined;
    all.push(bounds);
    count += bounds.length;
  }
  return union(all.flatMap((bounds) => coarsened(bounds, count)));
}
