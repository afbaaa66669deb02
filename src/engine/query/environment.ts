import type { Collation } from '../base/bson/collation.js';
import type { Value } from '../base/bson/value.js';
import type { MetadataName } from './metadata.js';

/** What a command fixes for every filter, expression and stage that it compiles. */
export interface Environment {
  readonly collation: Collation | undefined;
  /** The command's `let` bindings, `NOW` and `CLUSTER_TIME`. A variable may be bound to a missing value. */
  readonly variables: ReadonlyMap<string, Value | undefined>;
  /** What the documents carry for `$meta` to read. They carry nothing unless the query has a search and asks. */
  readonly metadata?: readonly MetadataName[] | undefined;
}

export const PLAIN_ENVIRONMENT: Environment = { collation: undefined, variables: new Map() };

/** For what is compiled before its time is known, as views and validators are. Its caller sets the time. */
export const timelessVariables = (): Map<string, Value | undefined> =>
  new Map([
    ['NOW', undefined],
    ['CLUSTER_TIME', undefined],
  ]);

export const CHECKING_ENVIRONMENT: Environment = { collation: undefined, variables: timelessVariables() };
