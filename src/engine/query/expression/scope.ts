import type { Doc } from '../../base/bson/document.js';
import type { Value } from '../../base/bson/value.js';
import { CommandError } from '../../base/errors.js';
import type { Environment } from '../environment.js';

/** `undefined` is a missing value, which most operators treat as null and a document leaves out. */
export type Result = Value | undefined;

export type Evaluate = (root: Doc) => Result;

/** Holds a variable's value. Evaluation is synchronous, so one cell serves every document. */
export interface Cell {
  value: Result;
}

/** Where an expression is compiled, which decides what it may refer to. */
export interface Scope {
  readonly env: Environment;
  compile(spec: Value): Evaluate;
  /** An inner scope in which these variables are read from their cells. */
  bind(cells: Iterable<readonly [name: string, cell: Cell]>): Scope;
  /** Whether a compiled operand gives the same value for every document. */
  isConstant(operand: Evaluate): boolean;
  /** Keeps the enclosing expressions from being worked out once, at compile time. */
  markVarying(): void;
}

export type Operator = (argument: Value, scope: Scope, name: string) => Evaluate;

export type Operators = Readonly<Record<string, Operator>>;

/** Capitals are kept for system variables, of which only `CURRENT` may be bound again. */
export function checkVariableName(name: string): string {
  if (name !== 'CURRENT' && !/^[a-z\P{ASCII}][\w\P{ASCII}]*$/u.test(name)) {
    throw new CommandError('FailedToParse', `'${name}' is not a valid name for a user variable`);
  }
  return name;
}
