import { compareValues } from '../../../base/bson/compare.js';
import { Doc } from '../../../base/bson/document.js';
import { isNumeric, wholeNumber } from '../../../base/bson/numbers.js';
import { isArray, type Value } from '../../../base/bson/value.js';
import { CommandError } from '../../../base/errors.js';
import type { Environment } from '../../environment.js';
import { checkKeyCount } from '../../footprint.js';
import { checkBytes, ELEMENT_BYTES } from '../bounds.js';
import { sortInTime, spend } from '../budget.js';
import { isNullish } from '../coerce.js';
import { parseFieldPath } from '../field-path.js';
import {
  binary,
  expectArray,
  expectIndex,
  expectInt32,
  mistyped,
  readNamed,
  unary,
  untilNull,
  variadic,
} from '../operands.js';
import type { Operator, Operators, Result, Scope } from '../scope.js';

function elementAt(array: Result, index: Result, name: string): Result {
  if (isNullish(array) || isNullish(index)) return null;
  const elements = expectArray(array, 28689, `the first operand of ${name}`);
  return elements.at(expectInt32(index, 28690, 28691, `the index of ${name}`));
}

function concatArrays(values: Result[], name: string): Result {
  const arrays: (readonly Value[])[] = [];
  let length = 0;
  for (const value of values) {
    if (isNullish(value)) return null;
    const array = expectArray(value, 28664, 'each operand of $concatArrays');
    length += array.length;
    arrays.push(array);
  }
  checkBytes(length * ELEMENT_BYTES, name);
  return arrays.length === 2 ? (arrays[0] as Value[]).concat(arrays[1] as Value[]) : arrays.flat();
}

function indexOfArray(values: Result[], _name: string, { env }: Scope): Result {
  if (isNullish(values[0])) return null;
  const array = expectArray(values[0], 40090, 'the first operand of $indexOfArray');
  const start = values.length > 2 ? expectIndex(values[2], 'the start of $indexOfArray') : 0;
  const end = values.length > 3 ? expectIndex(values[3], 'the end of $indexOfArray') : array.length;
  for (let index = start; index < Math.min(end, array.length); index++) {
    if (compareValues(array[index], values[1], env.collation) === 0) return index;
  }
  return -1;
}

function range(values: Result[], name: string): Result {
  const start = expectInt32(values[0], 34443, 34444, 'the start of $range');
  const end = expectInt32(values[1], 34445, 34446, 'the end of $range');
  const step = values.length > 2 ? expectInt32(values[2], 34447, 34448, 'the step of $range') : 1;
  if (step === 0) throw new CommandError(34449, '$range requires a non-zero step value');
  const length = Math.max(0, Math.ceil((end - start) / step));
  checkBytes(length * ELEMENT_BYTES, name);
  spend(length);
  return Array.from({ length }, (_, index) => start + index * step);
}

/** `count` elements from `position`, which counts from the end if it is negative. */
export function sliceFrom(array: readonly Value[], position: number, count: number): Value[] {
  const start = position < 0 ? Math.max(0, array.length + position) : position;
  return array.slice(start, start + count);
}

/** The first elements, or the last if `count` is negative. */
export const sliceEnd = (array: readonly Value[], count: number): Value[] =>
  count < 0 ? array.slice(count) : array.slice(0, count);

function slice(values: Result[]): Result {
  if (isNullish(values[0]) || isNullish(values[1])) return null;
  const array = expectArray(values[0], 28724, 'the first operand of $slice');
  const second = expectInt32(values[1], 28725, 28726, 'the second operand of $slice');
  if (values.length === 2) return sliceEnd(array, second);
  if (isNullish(values[2])) return null;
  const count = expectInt32(values[2], 28727, 28728, 'the third operand of $slice');
  if (count <= 0) throw new CommandError(28729, `the third operand of $slice must be positive, but is ${count}`);
  return sliceFrom(array, second, count);
}

function direction(value: Value, code: number): number {
  const sign = wholeNumber(value);
  if (sign === 1 || sign === -1) return sign;
  throw new CommandError(code, 'the order of $sortArray must be 1 or -1');
}

/** Unlike a sort of documents, this compares an array whole. */
function compileElementOrder(sortBy: Value, env: Environment): (left: Value, right: Value) => number {
  if (isNumeric(sortBy)) {
    const sign = direction(sortBy, 2942506);
    return (left, right) => sign * compareValues(left, right, env.collation);
  }
  if (!(sortBy instanceof Doc)) throw mistyped(2942507, "the 'sortBy' of $sortArray", '1, -1 or an object', sortBy);
  if (sortBy.isEmpty) throw new CommandError(2942505, "the 'sortBy' of $sortArray must name a field");
  checkKeyCount(sortBy.fields.length);
  const parts = sortBy.fields.map(([path, order]) => ({ path: parseFieldPath(path), sign: direction(order, 2942505) }));
  const step = (value: Result, name: string) =>
    value instanceof Doc ? value.get(name) : isArray(value) ? value[Number(name)] : undefined;
  const keyOf = (value: Value, path: string[]) => (value instanceof Doc ? path.reduce(step, value) : null) ?? null;
  return (left, right) => {
    for (const { path, sign } of parts) {
      const order = compareValues(keyOf(left, path), keyOf(right, path), env.collation);
      if (order !== 0) return sign * order;
    }
    return 0;
  };
}

const sortArray: Operator = (argument, scope, name) => {
  const required = { input: 2942502, sortBy: 2942503 };
  const spec = readNamed(argument, name, { notObject: 2942500, unknown: 2942501, required });
  const input = scope.compile(spec.input);
  const order = compileElementOrder(spec.sortBy, scope.env);
  return (root) => {
    const array = input(root);
    return isNullish(array) ? null : sortInTime(expectArray(array, 2942504, 'the input of $sortArray'), order);
  };
};

const zip: Operator = (argument, scope, name) => {
  const optional = ['defaults', 'useLongestLength'] as const;
  const spec = readNamed(argument, name, { notObject: 34460, unknown: 34464, required: { inputs: 34465 }, optional });
  const inputs = expectArray(spec.inputs, 34461, "the 'inputs' of $zip").map((input) => scope.compile(input));
  const defaults = expectArray(spec.defaults ?? [], 34462, "the 'defaults' of $zip").map((one) => scope.compile(one));
  const longest = spec.useLongestLength ?? false;
  if (typeof longest !== 'boolean') throw mistyped(34463, "the 'useLongestLength' of $zip", 'a bool', longest);
  if (inputs.length === 0) throw new CommandError(34465, '$zip requires at least one input array');
  if (defaults.length > 0 && !longest) throw new CommandError(34466, "the 'defaults' of $zip need useLongestLength");
  if (defaults.length > 0 && defaults.length !== inputs.length) {
    throw new CommandError(34467, 'defaults and inputs must have the same length');
  }
  return (root) => {
    const arrays: (readonly Value[])[] = [];
    for (const input of inputs) {
      const array = input(root);
      if (isNullish(array)) return null;
      arrays.push(expectArray(array, 34468, 'each input of $zip'));
    }
    const length = arrays.map((array) => array.length).reduce((a, b) => (longest ? Math.max(a, b) : Math.min(a, b)));
    checkBytes(length * arrays.length * ELEMENT_BYTES, name);
    const fillers = defaults.map((filler) => filler(root));
    return Array.from({ length }, (_, row) =>
      arrays.map((array, column) => (row < array.length ? array[row] : fillers[column]) ?? null),
    );
  };
};

export const ARRAYS: Operators = {
  $arrayElemAt: binary(elementAt),
  $concatArrays: untilNull(concatArrays),
  $first: unary((array, name) => elementAt(array, 0, name)),
  $in: binary((sought, array, _name, { env }) =>
    expectArray(array, 40081, 'the second operand of $in').some(
      (value) => compareValues(value, sought, env.collation) === 0,
    ),
  ),
  $indexOfArray: untilNull(indexOfArray, 2, 4, 1),
  $isArray: unary(isArray),
  $last: unary((array, name) => elementAt(array, -1, name)),
  $range: variadic(range, 2, 3),
  $reverseArray: unary((array) =>
    isNullish(array) ? null : expectArray(array, 34435, 'the operand of $reverseArray').toReversed(),
  ),
  $size: unary((array) => expectArray(array, 17124, 'the operand of $size').length),
  $slice: untilNull(slice, 2, 3),
  $sortArray: sortArray,
  $zip: zip,
};
