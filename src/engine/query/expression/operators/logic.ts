import { compareValues } from '../../../base/bson/compare.js';
import { isArray } from '../../../base/bson/value.js';
import { CommandError } from '../../../base/errors.js';
import { isNullish, isTruthy } from '../coerce.js';
import { binary, compileOperands, expectArray, named, readNamed, unary } from '../operands.js';
import type { Evaluate, Operator, Operators } from '../scope.js';

const comparison = (holds: (order: number) => boolean): Operator =>
  binary((left, right, _name, scope) => holds(compareValues(left, right, scope.env.collation)));

/** Stops at the first operand whose truth is `decisive`. */
const connective =
  (decisive: boolean): Operator =>
  (argument, scope, name) => {
    const operands = compileOperands(argument, scope, name);
    return (root) => {
      for (const operand of operands) if (isTruthy(operand(root)) === decisive) return decisive;
      return !decisive;
    };
  };

const choose =
  (test: Evaluate, ifTrue: Evaluate, ifFalse: Evaluate): Evaluate =>
  (root) =>
    isTruthy(test(root)) ? ifTrue(root) : ifFalse(root);

// biome-ignore lint/suspicious/noThenProperty: MongoDB names the parameter, and nothing awaits this object.
const COND = { notObject: 16020, unknown: 17083, required: { if: 17080, then: 17081, else: 17082 } };

const namedCond = named(COND, (operands) => choose(operands.if, operands.then, operands.else));

const cond: Operator = (argument, scope, name) =>
  isArray(argument)
    ? choose(...(compileOperands(argument, scope, name, 3, 3) as [Evaluate, Evaluate, Evaluate]))
    : namedCond(argument, scope, name);

const ifNull: Operator = (argument, scope, name) => {
  const operands = compileOperands(argument, scope, name);
  const fallback = operands.pop();
  if (!fallback || operands.length === 0) throw new CommandError(1257300, '$ifNull needs at least two arguments');
  return (root) => {
    for (const operand of operands) {
      const value = operand(root);
      if (!isNullish(value)) return value;
    }
    return fallback(root);
  };
};

// biome-ignore lint/suspicious/noThenProperty: MongoDB names the parameter, and nothing awaits this object.
const BRANCH = { notObject: 40062, unknown: 40063, required: { case: 40064, then: 40065 } };

const switchOperator: Operator = (argument, scope, name) => {
  const spec = readNamed(argument, name, {
    notObject: 40060,
    unknown: 40067,
    required: { branches: 40068 },
    optional: ['default'],
  });
  const branches = expectArray(spec.branches, 40061, "the 'branches' of $switch").map((branch) => {
    const parts = readNamed(branch, 'a branch of $switch', BRANCH);
    return { test: scope.compile(parts.case), result: scope.compile(parts.then) };
  });
  if (branches.length === 0) throw new CommandError(40068, '$switch requires at least one branch');
  const fallback = spec.default === undefined ? undefined : scope.compile(spec.default);
  return (root) => {
    for (const { test, result } of branches) if (isTruthy(test(root))) return result(root);
    if (fallback) return fallback(root);
    throw new CommandError(
      40066,
      '$switch could not find a matching branch for an input, and no default was specified.',
    );
  };
};

export const LOGIC: Operators = {
  $and: connective(false),
  $cmp: binary((left, right, _name, scope) => compareValues(left, right, scope.env.collation)),
  $cond: cond,
  $eq: comparison((order) => order === 0),
  $gt: comparison((order) => order > 0),
  $gte: comparison((order) => order >= 0),
  $ifNull: ifNull,
  $lt: comparison((order) => order < 0),
  $lte: comparison((order) => order <= 0),
  $ne: comparison((order) => order !== 0),
  $not: unary((value) => !isTruthy(value)),
  $or: connective(true),
  $switch: switchOperator,
};
