import type { Collation } from '../bson/collation.js';
import type { Value } from '../bson/value.js';

/** What a command fixes for every filter, expression and stage that it compiles. */
export interface Environment {
  readonly collation: Collation | undefined;
  /** The command's `let` bindings, `NOW` and `CLUSTER_TIME`. A variable may be bound to a missing value. */
  readonly variables: ReadonlyMap<string, Value | undefined>;
}

export const PLAIN_ENVIRONMENT: Environment = { collation: undefined, variables: new Map() };
