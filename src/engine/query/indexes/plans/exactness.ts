import { Rank, rankOf } from '../../../base/bson/order.js';
import type { Value } from '../../../base/bson/value.js';
import { PLAN_SPANS_MAX } from '../../../base/limits.js';
import { type Condition, conjunctsOf, type Path } from '../../match/condition.js';
import { isNotANumber } from '../../match/leaves.js';
import type { KeyField } from '../../sort.js';

/** Others mean more to a filter than their keys say: null also matches a missing field, and NaN is in no range. */
const PLAIN_RANKS = new Set<number>([Rank.number, Rank.string, Rank.objectId, Rank.bool, Rank.date]);

const isPlain = (value: Value) => PLAIN_RANKS.has(rankOf(value)) && !isNotANumber(value);

function hasExactBounds(clause: Condition, beside: readonly Condition[]): boolean {
  switch (clause.op) {
    case '$in':
      return clause.regexes.length === 0 && clause.values.every(isPlain);
    case '$eq':
    case '$gt':
    case '$gte':
      return isPlain(clause.value);
    case '$lt':
    case '$lte':
      // The key of NaN is below that of every other number, so only another clause can keep it out.
      return (
        isPlain(clause.value) &&
        (rankOf(clause.value) !== Rank.number || beside.some(({ op }) => !op.startsWith('$lt')))
      );
    default:
      return false;
  }
}

const isOn = (clause: Condition, path: Path) =>
  'path' in clause && clause.path.length === path.length && path.every((name, at) => name === clause.path[at]);

const CLAUSES_MAX = 16;
/** The bounds of a longer list may be coarsened. */
const VALUES_MAX = PLAN_SPANS_MAX;

/**
 * Whether every document within the bounds of these fields meets the condition, provided that none has an array on
 * them and no collation is involved. False is always a safe answer.
 */
export function boundsDecide(condition: Condition, fields: readonly KeyField[]): boolean {
  const clauses = conjunctsOf(condition);
  if (clauses.length > CLAUSES_MAX) return false;
  return clauses.every((clause) => {
    const path = fields.find((field) => isOn(clause, field.path))?.path;
    if (!path || (clause.op === '$in' && clause.values.length > VALUES_MAX)) return false;
    return hasExactBounds(
      clause,
      clauses.filter((other) => isOn(other, path)),
    );
  });
}
