import { parseCollation } from '../bson/collation.js';
import type { Doc } from '../bson/document.js';
import { DateTime, type Value } from '../bson/value.js';
import type { Core } from '../core.js';
import type { Environment } from '../query/environment.js';
import { bindVariables } from '../query/expression/compile.js';
import type { Collection } from '../state/collection.js';
import { toTimestamp } from '../time/cluster-time.js';

export interface EvaluationOptions {
  /** Overrides the collection's. */
  readonly collation?: Doc | undefined;
  /** The command's `let`. */
  readonly variables?: Doc | undefined;
}

export const setTime = (variables: Map<string, Value | undefined>, { clock, replica }: Core) =>
  variables.set('NOW', new DateTime(BigInt(clock.wallMs()))).set('CLUSTER_TIME', toTimestamp(replica.time + 1));

export function environmentFor(
  core: Core,
  collection: Collection | undefined,
  { collation, variables }: EvaluationOptions,
): Environment {
  const environment = {
    collation: collation && !collation.isEmpty ? parseCollation(collation) : collection?.collation,
    variables: setTime(new Map(), core),
  };
  return variables ? bindVariables(variables, environment) : environment;
}
