import { Doc } from '../../base/bson/document.js';
import { formatValue } from '../../base/bson/format.js';
import { isNumeric, type Numeric } from '../../base/bson/numbers.js';
import { isArray, typeName, type Value } from '../../base/bson/value.js';
import { type CodeName, CommandError } from '../../base/errors.js';
import { isNullish, wholeInt32 } from './coerce.js';
import type { Evaluate, Operator, Result, Scope } from './scope.js';

// Reading an operator's arguments. MongoDB has a code for nearly every complaint, so callers bring their own.

type Code = CodeName | number;

/** One operand may be given without its brackets. */
export function compileOperands(argument: Value, scope: Scope, name: string, least = 0, most = Infinity): Evaluate[] {
  const operands = (isArray(argument) ? argument : [argument]).map((spec) => scope.compile(spec));
  if (operands.length >= least && operands.length <= most) return operands;
  const [code, expected] = least === most ? [16020, `exactly ${least}`] : [28667, `${least} to ${most}`];
  throw new CommandError(code, `Expression ${name} takes ${expected} arguments. ${operands.length} were passed in.`);
}

export const unary =
  (apply: (value: Result, name: string) => Result): Operator =>
  (argument, scope, name) => {
    const [operand] = compileOperands(argument, scope, name, 1, 1) as [Evaluate];
    return (root) => apply(operand(root), name);
  };

export const binary =
  (apply: (left: Result, right: Result, name: string, scope: Scope) => Result): Operator =>
  (argument, scope, name) => {
    const [left, right] = compileOperands(argument, scope, name, 2, 2) as [Evaluate, Evaluate];
    return (root) => apply(left(root), right(root), name, scope);
  };

export const variadic =
  (apply: (values: Result[], name: string, scope: Scope) => Result, least?: number, most?: number): Operator =>
  (argument, scope, name) => {
    const operands = compileOperands(argument, scope, name, least, most);
    return (root) => {
      const values = operands.map((operand) => operand(root));
      return apply(values, name, scope);
    };
  };

/**
 * For an operator that gives null at its first null operand. Those after it are not evaluated, so they cannot fail.
 *
 * @param nullable How many of the first operands may be null.
 */
export const untilNull =
  (
    apply: (values: Result[], name: string, scope: Scope) => Result,
    least?: number,
    most?: number,
    nullable = Infinity,
  ): Operator =>
  (argument, scope, name) => {
    const operands = compileOperands(argument, scope, name, least, most);
    return (root) => {
      const values: Result[] = [];
      for (const operand of operands) {
        values.push(operand(root));
        if (values.length <= nullable && isNullish(values.at(-1))) break;
      }
      return apply(values, name, scope);
    };
  };

/** The shape of an argument that is a document of named parameters, with the code for each way to get it wrong. */
export interface Signature<Required extends string, Optional extends string> {
  readonly notObject: Code;
  readonly unknown: Code;
  readonly required: Readonly<Record<Required, Code>>;
  readonly optional?: readonly Optional[];
}

type Named<Required extends string, Optional extends string, T> = Record<Required, T> & Partial<Record<Optional, T>>;

export function readNamed<Required extends string, Optional extends string = never>(
  argument: Value,
  name: string,
  { notObject, unknown, required, optional = [] }: Signature<Required, Optional>,
): Named<Required, Optional, Value> {
  const { fields } = expectDoc(argument, notObject, `the argument of ${name}`);
  for (const [parameter] of fields) {
    if (!Object.hasOwn(required, parameter) && !optional.includes(parameter as Optional)) {
      throw new CommandError(unknown, `Unrecognized parameter to ${name}: ${parameter}`);
    }
  }
  const given = Object.fromEntries(fields);
  for (const [parameter, code] of Object.entries<Code>(required)) {
    if (given[parameter] === undefined) throw new CommandError(code, `Missing '${parameter}' parameter to ${name}`);
  }
  return given as Named<Required, Optional, Value>;
}

/** An operator whose named parameters are all expressions. */
export const named =
  <Required extends string, Optional extends string = never>(
    signature: Signature<Required, Optional>,
    build: (operands: Named<Required, Optional, Evaluate>, name: string, scope: Scope) => Evaluate,
  ): Operator =>
  (argument, scope, name) => {
    const specs = Object.entries<Value>(readNamed(argument, name, signature));
    const operands = Object.fromEntries(specs.map(([parameter, spec]) => [parameter, scope.compile(spec)]));
    return build(operands as Named<Required, Optional, Evaluate>, name, scope);
  };

export const mistyped = (code: Code, subject: string, expected: string, value: Result): CommandError =>
  new CommandError(code, `${subject} must be ${expected}, but is of type ${typeName(value)}`);

export function expectDoc(value: Result, code: Code, subject: string): Doc {
  if (value instanceof Doc) return value;
  throw mistyped(code, subject, 'an object', value);
}

export function expectArray(value: Result, code: Code, subject: string): readonly Value[] {
  if (isArray(value)) return value;
  throw mistyped(code, subject, 'an array', value);
}

export function expectString(value: Result, code: Code, subject: string): string {
  if (typeof value === 'string') return value;
  throw mistyped(code, subject, 'a string', value);
}

export function expectNumeric(value: Result, code: Code, subject: string): Numeric {
  if (isNumeric(value)) return value;
  throw mistyped(code, subject, 'a number', value);
}

export function expectInt32(value: Result, notNumeric: Code, notInt32: Code, subject: string): number {
  const whole = wholeInt32(expectNumeric(value, notNumeric, subject));
  if (whole !== undefined) return whole;
  throw new CommandError(notInt32, `${subject} must be a 32-bit integer, but is ${formatValue(value)}`);
}

/** The optional start or end of a search. */
export function expectIndex(value: Result, subject: string, notInt32 = 40096, negative = 40097): number {
  const index = expectInt32(value, notInt32, notInt32, subject);
  if (index < 0) throw new CommandError(negative, `${subject} must not be negative, but is ${index}`);
  return index;
}
