import type { Collation } from '../../base/bson/collation.js';
import { compareValues } from '../../base/bson/compare.js';
import { fitsInt64, isNumeric, toNumber, truncated, wholeInt64 } from '../../base/bson/numbers.js';
import { Rank, rankOf, textOf } from '../../base/bson/order.js';
import { Binary, isArray, type Opaque, Regex, typeOf, type Value } from '../../base/bson/value.js';
import { charge } from '../effort.js';
import { areaTest } from '../geo/area-test.js';
import { compileRegex } from '../regex.js';
import type { BitTest, Comparison, Leaf } from './condition.js';
import { setOf } from './long-lists.js';
import { isBitSet } from './operands.js';
import type { Test } from './traverse.js';

/** The test that an operator makes of one value. */
export function leafTest(leaf: Exclude<Leaf, { op: '$elemMatch' }>, collation: Collation | undefined): Test {
  switch (leaf.op) {
    case '$eq':
      return equalityTest(leaf.value, collation);
    case '$lt':
    case '$lte':
    case '$gt':
    case '$gte':
      return rangeTest(leaf.op, leaf.value, collation);
    case '$in': {
      const values = setOf(leaf.values, collation);
      const regexes = leaf.regexes.map(regexTest);
      return (value) => values.has(value ?? null) || regexes.some((test) => test(value));
    }
    case '$regex':
      return regexTest(leaf.regex);
    case '$geoWithin':
    case '$geoIntersects':
      return areaTest(leaf.op, leaf.area);
    case '$exists':
      return (value) => value !== undefined;
    case '$type':
      return (value) => value !== undefined && leaf.types.has(typeOf(value));
    case '$size':
      return (value) => isArray(value) && value.length === leaf.size;
    case '$mod':
      return (value) => {
        const whole = isNumeric(value) ? truncated(value) : undefined;
        return whole !== undefined && fitsInt64(whole) && whole % leaf.divisor === leaf.remainder;
      };
    default:
      return bitTest(leaf.op, leaf.positions);
  }
}

function equalityTest(operand: Value, collation: Collation | undefined): Test {
  if (typeof operand === 'string' && !collation) {
    return (value) => value === operand || (typeof value === 'object' && compareValues(value, operand) === 0);
  }
  return (value) => compareValues(value ?? null, operand, collation) === 0;
}

const ACCEPTS: Record<Exclude<Comparison, '$eq'>, (order: number) => boolean> = {
  $lt: (order) => order < 0,
  $lte: (order) => order <= 0,
  $gt: (order) => order > 0,
  $gte: (order) => order >= 0,
};

export const isNotANumber = (value: Value): boolean =>
  typeof value === 'object' && isNumeric(value) && Number.isNaN(toNumber(value));

/** A range holds values of its operand's type only, unless that is MinKey or MaxKey. NaN is in no range but its own. */
function rangeTest(op: keyof typeof ACCEPTS, operand: Value, collation: Collation | undefined): Test {
  const accepts = ACCEPTS[op];
  const rank = rankOf(operand);
  if (rank === Rank.minKey || rank === Rank.maxKey) return (value) => accepts(compareValues(value, operand));
  const operandIsNaN = isNotANumber(operand);
  return (value = null) =>
    rankOf(value) === rank && accepts(compareValues(value, operand, collation)) && isNotANumber(value) === operandIsNaN;
}

function regexTest({ pattern, flags }: Regex): Test {
  const compiled = compileRegex(pattern, flags);
  return (value) => {
    if (rankOf(value) === Rank.string) return compiled.test(textOf(value as string | Opaque));
    return value instanceof Regex && value.pattern === pattern && value.flags === flags;
  };
}

function bitTest(op: BitTest, positions: readonly number[]): Test {
  const wanted = op.endsWith('Set');
  const holds = (isSet: (bit: number) => boolean) => {
    charge(positions.length);
    return positions[op.startsWith('$bitsAll') ? 'every' : 'some']((bit) => isSet(bit) === wanted);
  };
  return (value) => {
    if (value instanceof Binary) return holds((bit) => isBitSet(value.bytes, bit));
    const whole = wholeInt64(value);
    return whole !== undefined && holds((bit) => ((whole >> BigInt(bit)) & 1n) === 1n);
  };
}
