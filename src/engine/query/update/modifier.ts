import type { Doc } from '../../base/bson/document.js';
import type { Value } from '../../base/bson/value.js';
import type { Sliced } from '../../base/structures/sliced.js';
import type { Environment } from '../environment.js';
import type { Place } from './description.js';

/** What one update operator does to the value at one path. */
export interface Modifier {
  /** The new value. `undefined` is a missing field, both as the argument and as the result. */
  apply(current: Value | undefined, place: Place, target: Target): Value | undefined;
  /** What is then done to the new value, if that is an array and it could take long. */
  readonly finish?: ((array: readonly Value[]) => Sliced<readonly Value[]>) | undefined;
  /** Whether a path through a value that cannot have that field is an error even though nothing is created. */
  readonly needsViablePath?: boolean;
  /** A result that only adds to the end of an array at least this long is described by its new positions. */
  readonly appendsFrom?: number;
}

export interface Target {
  /** The document as it was before any operator. */
  readonly before: Doc;
  readonly inserting: boolean;
  /** Comes before work that grows with something other than the value that it changes. Throws if that is too much. */
  spend(steps: number): void;
}

/** Checks an operand, throwing what MongoDB throws for a bad one. */
export type Operator = (operand: Value, path: string, env: Environment) => Modifier;
