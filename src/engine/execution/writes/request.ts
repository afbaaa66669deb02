import type { Doc } from '../../base/bson/document.js';
import { encodeKey, type Key } from '../../base/bson/key.js';
import { CommandError } from '../../base/errors.js';
import type { Namespace } from '../../base/namespace.js';
import type { Origin } from '../../base/origin.js';
import type { ClusterTime } from '../../base/time/cluster-time.js';
import { PLAIN_ENVIRONMENT } from '../../query/environment.js';
import { pointKey } from '../../query/indexes/plans/plan.js';
import type { Progress, StatementCounts, WriteId } from '../../storage/journal/record.js';

interface Placed {
  /** The statement's namespace, where that is not the request's. */
  readonly namespace?: Namespace | undefined;
}

export interface InsertStatement extends Placed {
  readonly kind: 'insert';
  readonly document: Doc;
}

interface Targeted extends Placed {
  readonly filter: Doc;
  readonly multi: boolean;
  readonly sort?: Doc | undefined;
  readonly collation?: Doc | undefined;
  readonly hint?: Doc | string | undefined;
  /** For `findAndModify`. */
  readonly returns?: { readonly image: 'before' | 'after'; readonly projection: Doc | undefined };
}

export interface UpdateStatement extends Targeted {
  readonly kind: 'update';
  readonly update: Doc | readonly Doc[];
  readonly arrayFilters: readonly Doc[] | undefined;
  readonly upsert: boolean;
  /** Further variables for a pipeline. */
  readonly constants?: Doc | undefined;
  /** What an upsert inserts, in place of what the update would make. */
  readonly insertion?: Doc | undefined;
}

export interface DeleteStatement extends Targeted {
  readonly kind: 'delete';
}

export type Statement = InsertStatement | UpdateStatement | DeleteStatement;

/** One write command. It is plain data, so that it can be handed to a range's leader. */
export interface WriteRequest {
  readonly namespace: Namespace;
  readonly statements: readonly Statement[];
  readonly ordered: boolean;
  readonly bypassValidation?: boolean | undefined;
  /** Stores `Timestamp(0, 0)` as it is, as a restore must, instead of replacing it with the present. */
  readonly keepsEmptyTimestamps?: boolean | undefined;
  readonly variables?: Doc | undefined;
  /** Whether the result must have `counts` for each statement. */
  readonly itemizes?: boolean | undefined;
  /** Without one, its commits have the command `write` and no user. */
  readonly origin?: Origin | undefined;
  /** A write that has an id can be retried. */
  readonly id?: WriteId | undefined;
  /** Runs the statements that failed or were not reached again, unless the write has more than so many commits by now. */
  readonly rerunsAfter?: number | undefined;
}

export interface WriteResult {
  /** Documents inserted, upserted, matched by an update or deleted. */
  readonly matched: number;
  readonly modified: number;
  /** Each is `{index, _id}`. */
  readonly upserted: readonly Doc[];
  /** Each is `{index, code, errmsg, …}`. */
  readonly errors: readonly Doc[];
  /** What each statement did, if it matched anything. One that spans several commits appears once for each. */
  readonly counts: readonly StatementCounts[];
  readonly value: Doc | undefined;
  readonly time: ClusterTime;
  /** Set if errors are those of an earlier attempt. It is what a request needs in order to run their statements again. */
  readonly rerunsAfter?: number;
}

/** One of a result's `errors`, for a command that fails as a whole. */
export function errorOf(entry: Doc): CommandError {
  const { index: _, code, errmsg, ...details } = Object.fromEntries(entry.fields);
  return new CommandError(code as number, errmsg as string, details);
}

export function totalOf(steps: readonly Progress[], time: ClusterTime): WriteResult {
  const total = {
    matched: 0,
    modified: 0,
    upserted: [] as Doc[],
    errors: [] as Doc[],
    counts: [] as StatementCounts[],
    value: undefined as Doc | undefined,
    time,
  };
  const lastRound = steps.at(-1)?.round;
  for (const { matched, modified, upserted, errors, counts, value, round } of steps) {
    total.value ??= value;
    total.matched += matched;
    total.modified += modified;
    for (const entry of upserted ?? []) total.upserted.push(entry);
    for (const entry of (round === lastRound && errors) || []) total.errors.push(entry);
    for (const entry of counts ?? []) total.counts.push(entry);
  }
  if (lastRound) total.upserted.sort((a, b) => (a.get('index') as number) - (b.get('index') as number));
  return total;
}

/** Of the one document that it can write, if it names one. */
export function keyOf(statement: Statement): Key | undefined {
  if (statement.kind !== 'insert') return pointKey(statement.filter, PLAIN_ENVIRONMENT);
  const id = statement.document.get('_id');
  return id === undefined ? undefined : encodeKey(id);
}
