import type { Value } from '../../../base/bson/value.js';
import { CommandError } from '../../../base/errors.js';
import { checkBytes, checkDepth, sizeOf } from '../bounds.js';
import { spend } from '../budget.js';
import { isNullish, isTruthy } from '../coerce.js';
import { expectArray, expectDoc, expectInt32, readNamed } from '../operands.js';
import { type Cell, checkVariableName, type Operator, type Operators, type Result } from '../scope.js';

// The operators that bind variables. Only through these can a small expression do much, so they keep the bounds.

const emptyCell = (): Cell => ({ value: undefined });

const elementName = (as: Value | undefined): string =>
  as === undefined ? 'this' : checkVariableName(typeof as === 'string' ? as : '');

const letOperator: Operator = (argument, scope, name) => {
  const spec = readNamed(argument, name, { notObject: 16874, unknown: 16875, required: { vars: 16876, in: 16877 } });
  const bindings = expectDoc(spec.vars, 10065, "the 'vars' of $let").fields.map(([variable, value]) => ({
    variable: checkVariableName(variable),
    cell: emptyCell(),
    evaluate: scope.compile(value),
  }));
  const body = scope.bind(bindings.map(({ variable, cell }) => [variable, cell])).compile(spec.in);
  return (root) => {
    for (const { cell, evaluate } of bindings) {
      cell.value = evaluate(root);
      spend(1, checkBytes(sizeOf(cell.value), name));
    }
    return body(root);
  };
};

const map: Operator = (argument, scope, name) => {
  const required = { input: 16880, in: 16882 };
  const spec = readNamed(argument, name, { notObject: 16878, unknown: 16879, required, optional: ['as'] });
  const input = scope.compile(spec.input);
  const element = emptyCell();
  const body = scope.bind([[elementName(spec.as), element]]).compile(spec.in);
  return (root) => {
    const array = input(root);
    if (isNullish(array)) return null;
    let bytes = 0;
    const mapped = expectArray(array, 16883, 'the input of $map').map((value) => {
      spend(1);
      element.value = value;
      const result = body(root) ?? null;
      bytes = checkBytes(bytes + sizeOf(result), name);
      return result;
    });
    spend(0, bytes);
    return mapped;
  };
};

function filterLimit(value: Result): number {
  if (isNullish(value)) return Infinity;
  const limit = expectInt32(value, 327391, 327391, 'the limit of $filter');
  if (limit < 1) throw new CommandError(327392, `the limit of $filter must be greater than 0, but is ${limit}`);
  return limit;
}

const filter: Operator = (argument, scope, name) => {
  const required = { input: 28648, cond: 28650 };
  const spec = readNamed(argument, name, { notObject: 28646, unknown: 28647, required, optional: ['as', 'limit'] });
  const input = scope.compile(spec.input);
  const limit = scope.compile(spec.limit ?? null);
  const element = emptyCell();
  const test = scope.bind([[elementName(spec.as), element]]).compile(spec.cond);
  return (root) => {
    const given = input(root);
    if (isNullish(given)) return null;
    const array = expectArray(given, 28651, 'the input of $filter');
    const most = array.length > 0 ? filterLimit(limit(root)) : 0;
    const passed: Value[] = [];
    for (const value of array) {
      spend(1);
      element.value = value;
      if (isTruthy(test(root)) && passed.push(value) === most) break;
    }
    return passed;
  };
};

const reduce: Operator = (argument, scope, name) => {
  const required = { input: 40077, initialValue: 40078, in: 40079 };
  const spec = readNamed(argument, name, { notObject: 40075, unknown: 40076, required });
  const input = scope.compile(spec.input);
  const initial = scope.compile(spec.initialValue);
  const [element, total] = [emptyCell(), emptyCell()];
  const step = scope.bind(Object.entries({ this: element, value: total })).compile(spec.in);
  return (root) => {
    const array = input(root);
    if (isNullish(array)) return null;
    total.value = initial(root);
    for (const value of expectArray(array, 40080, 'the input of $reduce')) {
      element.value = value;
      total.value = step(root);
      spend(1, checkBytes(sizeOf(total.value), name));
    }
    checkDepth(total.value);
    return total.value;
  };
};

export const LOOPS: Operators = { $filter: filter, $let: letOperator, $map: map, $reduce: reduce };
