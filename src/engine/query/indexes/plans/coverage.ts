import { type Collation, isSameCollation } from '../../../base/bson/collation.js';
import { compareValues } from '../../../base/bson/compare.js';
import { Rank, rankOf } from '../../../base/bson/order.js';
import type { Value } from '../../../base/bson/value.js';
import type { Condition, Leaf, Path } from '../../match/condition.js';
import { leafTest } from '../../match/leaves.js';
import type { IndexDefinition } from '../definition.js';

/** Whether an index is sure to hold every document that meets a condition. False is always a safe answer. */
export function holdsEveryMatch(
  index: IndexDefinition,
  condition: Condition,
  collation: Collation | undefined,
): boolean {
  // An index of terms or of cells is sparse whatever its options say, and only a search for those can use it.
  if (index.sparse && index.kind === 'ordered')
    return index.fields.some(({ path }) => implies(condition, { op: '$exists', path }, collation));
  if (!index.partial) return true;
  return isSameCollation(index.collation, collation) && implies(condition, index.partial, collation);
}

/** A proof may set each part of one condition against each part of the other, and is given up after this many. */
const PROOF_STEPS_MAX = 200_000;

function implies(premise: Condition, conclusion: Condition, collation: Collation | undefined): boolean {
  let stepsLeft = PROOF_STEPS_MAX;
  function prove(given: Condition, wanted: Condition): boolean {
    if (stepsLeft-- <= 0) return false;
    if (wanted.op === '$and') return wanted.clauses.every((clause) => prove(given, clause));
    if (given.op === '$or') return given.clauses.every((clause) => prove(clause, wanted));
    if (wanted.op === '$or' && wanted.clauses.some((clause) => prove(given, clause))) return true;
    if (given.op === '$and') return given.clauses.some((clause) => prove(clause, wanted));
    if (!('path' in given && 'path' in wanted) || wanted.op === '$elemMatch') return false;
    if (!samePath(given.path, wanted.path)) return false;
    if (wanted.op === '$in') stepsLeft -= wanted.values.length;
    return leafImplies(given, wanted, collation);
  }
  return prove(premise, conclusion);
}

const samePath = (a: Path, b: Path): boolean => a.length === b.length && a.every((part, at) => part === b[at]);

/** Both test the same values, so it is enough that any value that passes one passes the other. */
function leafImplies(
  given: Leaf,
  wanted: Exclude<Leaf, { op: '$elemMatch' }>,
  collation: Collation | undefined,
): boolean {
  if (given.op === '$elemMatch') return wanted.op === '$exists';
  if (wanted.op === '$exists') return !leafTest(given, collation)(undefined);
  if ('area' in wanted)
    return 'area' in given && given.op === wanted.op && compareValues(given.value, wanted.value) === 0;
  if (given.op === '$type') return wanted.op === '$type' && [...given.types].every((type) => wanted.types.has(type));
  const passes = leafTest(wanted, collation);
  // Equal values may differ in type, and null also stands for a missing field.
  const passesWithEquals = (value: Value) =>
    (wanted.op !== '$type' || ![Rank.number, Rank.string].some((rank) => rank === rankOf(value))) &&
    passes(value) &&
    (value !== null || passes(undefined)) &&
    !(wanted.op === '$in' && wanted.regexes.length > 0);
  switch (given.op) {
    case '$eq':
      return passesWithEquals(given.value);
    case '$in':
      return given.regexes.length === 0 && given.values.every(passesWithEquals);
    case '$lt':
    case '$lte':
    case '$gt':
    case '$gte': {
      const sameSide = wanted.op.slice(0, 3) === given.op.slice(0, 3);
      if (!sameSide || !('value' in wanted) || rankOf(given.value) !== rankOf(wanted.value)) return false;
      return (
        passes(given.value) || (given.op === wanted.op && compareValues(given.value, wanted.value, collation) === 0)
      );
    }
    default:
      return false;
  }
}
