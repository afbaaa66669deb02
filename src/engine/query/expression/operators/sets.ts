import { compareValues } from '../../../base/bson/compare.js';
import type { Value } from '../../../base/bson/value.js';
import { CommandError } from '../../../base/errors.js';
import { checkBytes, ELEMENT_BYTES } from '../bounds.js';
import { sortInTime, spend } from '../budget.js';
import { isNullish, isTruthy } from '../coerce.js';
import { binary, compileOperands, expectArray, unary, untilNull } from '../operands.js';
import type { Operator, Operators, Scope } from '../scope.js';
import { ValueMap } from '../value-map.js';

type Values = readonly Value[];

/** The first of each run of equal values stands for them all. */
function setOf(values: Values, { env }: Scope): ValueMap<Value> {
  const set = new ValueMap<Value>(env.collation);
  for (const value of values) {
    spend(1);
    set.ensure(value, () => value);
  }
  return set;
}

function membership(values: Values, scope: Scope): (value: Value) => boolean {
  const set = setOf(values, scope);
  return (value) => set.get(value) !== undefined;
}

/** The result is sorted. MongoDB promises no order, but this is the one that it gives. */
const combining = (code: number, combine: (left: Values, right: Values, scope: Scope) => Values): Operator =>
  untilNull((values, name, scope) => {
    let combined: Values | undefined;
    for (const value of values) {
      if (isNullish(value)) return null;
      const array = expectArray(value, code, `each operand of ${name}`);
      combined = combined ? combine(combined, array, scope) : array;
      checkBytes(combined.length * ELEMENT_BYTES, name);
    }
    return sortInTime(setOf(combined ?? [], scope).items, (left, right) =>
      compareValues(left, right, scope.env.collation),
    );
  });

const setEquals: Operator = (argument, scope, name) => {
  const operands = compileOperands(argument, scope, name);
  if (operands.length < 2) throw new CommandError(17045, '$setEquals needs at least two arguments');
  return (root) => {
    let first: Values | undefined;
    return operands.every((operand) => {
      const array = expectArray(operand(root), 17044, 'each operand of $setEquals');
      first ??= array;
      return first === array || (array.every(membership(first, scope)) && first.every(membership(array, scope)));
    });
  };
};

export const SETS: Operators = {
  $allElementsTrue: unary((array) => expectArray(array, 17040, 'the operand of $allElementsTrue').every(isTruthy)),
  $anyElementTrue: unary((array) => expectArray(array, 17041, 'the operand of $anyElementTrue').some(isTruthy)),
  $setDifference: binary((left, right, _name, scope) => {
    if (isNullish(left) || isNullish(right)) return null;
    const { items } = setOf(expectArray(left, 17048, 'the first operand of $setDifference'), scope);
    const isRemoved = membership(expectArray(right, 17049, 'the second operand of $setDifference'), scope);
    return items.filter((value) => !isRemoved(value));
  }),
  $setEquals: setEquals,
  $setIntersection: combining(17047, (left, right, scope) => left.filter(membership(right, scope))),
  $setIsSubset: binary((left, right, _name, scope) =>
    expectArray(left, 17046, 'the first operand of $setIsSubset').every(
      membership(expectArray(right, 17042, 'the second operand of $setIsSubset'), scope),
    ),
  ),
  $setUnion: combining(17043, (left, right) => [...left, ...right]),
};
