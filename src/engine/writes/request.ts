import type { Doc } from '../bson/document.js';
import type { ClusterTime } from '../cluster-time.js';
import type { Progress, WriteId } from '../journal/record.js';
import type { Namespace } from '../namespace.js';

export interface InsertStatement {
  readonly kind: 'insert';
  readonly document: Doc;
}

interface Targeted {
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
  readonly variables?: Doc | undefined;
  /** Makes it retryable. */
  readonly id?: WriteId | undefined;
}

export interface WriteResult {
  /** Documents inserted, upserted, matched by an update or deleted. */
  readonly matched: number;
  readonly modified: number;
  /** `{index, _id}` */
  readonly upserted: readonly Doc[];
  /** `{index, code, errmsg, …}` */
  readonly errors: readonly Doc[];
  readonly value: Doc | undefined;
  readonly time: ClusterTime;
}

export function totalOf(steps: readonly Progress[], time: ClusterTime): WriteResult {
  const total = { matched: 0, modified: 0, upserted: [] as Doc[], errors: [] as Doc[], value: steps[0]?.value, time };
  for (const { matched, modified, upserted, errors } of steps) {
    total.matched += matched;
    total.modified += modified;
    for (const entry of upserted ?? []) total.upserted.push(entry);
    for (const entry of errors ?? []) total.errors.push(entry);
  }
  return total;
}
