import { compareValues } from '../../../base/bson/compare.js';
import type { Value } from '../../../base/bson/value.js';
import { CommandError } from '../../../base/errors.js';
import type { Environment } from '../../environment.js';
import { checkBytes, ELEMENT_BYTES } from '../bounds.js';
import { isNullish, isTruthy } from '../coerce.js';
import { binary, compileOperands, expectArray, unary, untilNull } from '../operands.js';
import type { Operator, Operators } from '../scope.js';
import { setOf } from '../value-map.js';

type Values = readonly Value[];

function membership(values: Values, env: Environment): (value: Value) => boolean {
  const set = setOf(values, env.collation);
  return (value) => set.get(value) !== undefined;
}

/** The result is sorted. MongoDB promises no order, but this is the one that it gives. */
const combining = (code: number, combine: (left: Values, right: Values, env: Environment) => Values): Operator =>
  untilNull((values, name, { env }) => {
    let combined: Values | undefined;
    for (const value of values) {
      if (isNullish(value)) return null;
      const array = expectArray(value, code, `each operand of ${name}`);
      combined = combined ? combine(combined, array, env) : array;
      checkBytes(combined.length * ELEMENT_BYTES, name);
    }
    return setOf(combined ?? [], env.collation).items.sort((left, right) => compareValues(left, right, env.collation));
  });

const setEquals: Operator = (argument, scope, name) => {
  const operands = compileOperands(argument, scope, name);
  if (operands.length < 2) throw new CommandError(17045, '$setEquals needs at least two arguments');
  const { env } = scope;
  return (root) => {
    let first: Values | undefined;
    return operands.every((operand) => {
      const array = expectArray(operand(root), 17044, 'each operand of $setEquals');
      first ??= array;
      return first === array || (array.every(membership(first, env)) && first.every(membership(array, env)));
    });
  };
};

export const SETS: Operators = {
  $allElementsTrue: unary((array) => expectArray(array, 17040, 'the operand of $allElementsTrue').every(isTruthy)),
  $anyElementTrue: unary((array) => expectArray(array, 17041, 'the operand of $anyElementTrue').some(isTruthy)),
  $setDifference: binary((left, right, _name, { env }) => {
    if (isNullish(left) || isNullish(right)) return null;
    const { items } = setOf(expectArray(left, 17048, 'the first operand of $setDifference'), env.collation);
    const isRemoved = membership(expectArray(right, 17049, 'the second operand of $setDifference'), env);
    return items.filter((value) => !isRemoved(value));
  }),
  $setEquals: setEquals,
  $setIntersection: combining(17047, (left, right, env) => left.filter(membership(right, env))),
  $setIsSubset: binary((left, right, _name, { env }) =>
    expectArray(left, 17046, 'the first operand of $setIsSubset').every(
      membership(expectArray(right, 17042, 'the second operand of $setIsSubset'), env),
    ),
  ),
  $setUnion: combining(17043, (left, right) => [...left, ...right]),
};
