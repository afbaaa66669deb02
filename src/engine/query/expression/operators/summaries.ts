import { Doc } from '../../../base/bson/document.js';
import { isArray } from '../../../base/bson/value.js';
import { CommandError } from '../../../base/errors.js';
import { type Accumulator, expectCount, SELECTIONS, SUMMARIES, selectionSignature } from '../accumulators.js';
import { tick } from '../budget.js';
import { expectArray, named, variadic } from '../operands.js';
import { PERCENTILES, readPercentile } from '../percentiles.js';
import type { Operator, Operators, Result } from '../scope.js';

export function accumulate(accumulator: Accumulator, values: readonly Result[]): Result {
  for (const value of values) {
    tick();
    accumulator.add(value);
  }
  return accumulator.result();
}

/** A lone operand that is an array stands for its elements. */
export const spreadLone = (values: Result[]): readonly Result[] =>
  values.length === 1 && isArray(values[0]) ? values[0] : values;

const summaries = Object.entries(SUMMARIES).map(([name, create]) => [
  name,
  variadic((values, _name, { env }) => accumulate(create(env), spreadLone(values))),
]);

const selections = Object.entries(SELECTIONS).map(([name, create]) => [
  name,
  named(selectionSignature(name), ({ input, n }, _name, { env }) => (root) => {
    const accumulator = create(expectCount(n(root)), env);
    return accumulate(accumulator, expectArray(input(root), 5788200, `the input of ${name}`));
  }),
]);

const percentile: Operator = (argument, scope, name) => {
  const { input, create } = readPercentile(argument, name, (spec) => {
    const evaluate = scope.compile(spec);
    if (scope.isConstant(evaluate) || (typeof spec === 'string' && /^\$\$[a-z]/.test(spec))) return evaluate(Doc.EMPTY);
    throw new CommandError(7750300, `the 'p' of ${name} must be a constant or a variable`);
  });
  const read = scope.compile(input);
  return (root) => accumulate(create(), spreadLone([read(root)]));
};

export const SUMMARIES_OF_ARRAYS: Operators = Object.fromEntries([
  ...summaries,
  ...selections,
  ...PERCENTILES.map((name) => [name, percentile]),
]);
