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

/** The requests of one millisecond share them. */
let latest = { nowMs: -1, time: -1, variables: new Map<string, Value>() };

/** `NOW` and `CLUSTER_TIME`. */
function timeVariables({ clock, state: { head } }: LocalCore): ReadonlyMap<string, Value> {
  const ownMs = clock.wallMs();
  // A document that one bad clock dated a year back would be deleted by a TTL index at once.
  const nowMs = isClockJump(head.wallMs, ownMs) ? head.wallMs : ownMs;
  const time = head.time + 1;
  if (latest.nowMs !== nowMs || latest.time !== time) {
    const variables = new Map<string, Value>().set('NOW', dateAt(nowMs)).set('CLUSTER_TIME', toTimestamp(time));
    latest = { nowMs, time, variables };
  }
  return latest.variables;
}

export function setTime(variables: Map<string, Value | undefined>, core: LocalCore): void {
  for (const [name, value] of timeVariables(core)) variables.set(name, value);
}

export function environmentFor(
  core: LocalCore,
  collection: Collection | undefined,
  { collation, variables }: EvaluationOptions,
): Environment {
  const environment = {
    collation: collation && !collation.isEmpty ? parseCollation(collation) : collection?.collation,
    variables: timeVariables(core),
  };
  return variables ? bindVariables(variables, environment) : environment;
}
