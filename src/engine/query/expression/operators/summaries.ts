import { isArray } from '../../../bson/value.js';
import { type Accumulator, expectCount, SELECTIONS, SUMMARIES, selectionSignature } from '../accumulators.js';
import { expectArray, named, variadic } from '../operands.js';
import type { Operators, Result } from '../scope.js';

export function accumulate(accumulator: Accumulator, values: readonly Result[]): Result {
  for (const value of values) accumulator.add(value);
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

export const SUMMARIES_OF_ARRAYS: Operators = Object.fromEntries([...summaries, ...selections]);
