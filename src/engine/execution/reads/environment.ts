import { parseCollation } from '../../base/bson/collation.js';
import type { Doc } from '../../base/bson/document.js';
import { dateAt, type Value } from '../../base/bson/value.js';
import { toTimestamp } from '../../base/time/cluster-time.js';
import { isClockJump } from '../../base/time/steady-time.js';
import type { LocalCore } from '../../cluster/core.js';
import type { Environment } from '../../query/environment.js';
import { bindVariables } from '../../query/expression/compile.js';
import type { Collection } from '../../storage/state/collection.js';

export interface EvaluationOptions {
  /** Overrides the collection's. */
  readonly collation?: Doc | undefined;
  /** The command's `let`. */
  readonly variables?: Doc | undefined;
}

export function setTime(variables: Map<string, Value | undefined>, { clock, state: { head } }: LocalCore) {
  const ownMs = clock.wallMs();
  // A document that one bad clock dated a year back would be deleted by a TTL index at once.
  const nowMs = isClockJump(head.wallMs, ownMs) ? head.wallMs : ownMs;
  return variables.set('NOW', dateAt(nowMs)).set('CLUSTER_TIME', toTimestamp(head.time + 1));
}

export function environmentFor(
  core: LocalCore,
  collection: Collection | undefined,
  { collation, variables }: EvaluationOptions,
): Environment {
  const environment = {
    collation: collation && !collation.isEmpty ? parseCollation(collation) : collection?.collation,
    variables: setTime(new Map(), core),
  };
  return variables ? bindVariables(variables, environment) : environment;
}
