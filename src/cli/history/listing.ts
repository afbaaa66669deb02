import { BSON } from 'mongodb';
import { timestampJson } from '../ejson/timestamp.js';
import { type Columns, JsonText } from '../output/result.js';
import { formatClock, formatNumber } from '../units.js';
import { documentsOf, type Origin, type Summary } from './operations.js';

export const commentText = (comment: unknown): string =>
  typeof comment === 'string' ? comment : BSON.EJSON.stringify(comment);

/** A drop changes no document one by one, so its kind says more than its count. */
const changesOf = (summary: Summary): string =>
  documentsOf(summary) > 0 || summary.schemaChanges.length === 0 ? formatNumber(documentsOf(summary)) : 'schema';

export const describeAuthor = (origin: Partial<Origin> | undefined): string =>
  [origin?.user && (origin.userDb ? `${origin.user}@${origin.userDb}` : origin.user), origin?.appName]
    .filter(Boolean)
    .join(' via ');

/** For a terminal, where the id must never be cut. */
export const READABLE_COLUMNS: Columns<Summary> = {
  operation: ({ origin }) => origin?.operation ?? '-',
  time: ({ wallTime }) => formatClock(wallTime.getTime()),
  by: ({ origin }) => describeAuthor(origin) || '-',
  command: ({ origin }) => (origin?.command === 'commitTransaction' ? 'transaction' : (origin?.command ?? '-')),
  namespace: ({ namespaces }) => namespaces.join(','),
  docs: changesOf,
};

export const WHOLE_COLUMNS: Columns<Summary> = {
  operation: ({ origin }) => origin?.operation ?? '',
  time: ({ wallTime }) => wallTime.toISOString(),
  user: ({ origin }) => origin?.user ?? '',
  appName: ({ origin }) => origin?.appName ?? '',
  command: ({ origin }) => origin?.command ?? '',
  namespaces: ({ namespaces }) => namespaces.join(','),
  documents: documentsOf,
  comment: ({ origin }) => (origin?.comment === undefined ? '' : commentText(origin.comment)),
};

/** For `--json`. */
export function toOperationResult(summary: Summary) {
  const { origin, wallTime, clusterTime, namespaces, inserted, updated, deleted, schemaChanges } = summary;
  return {
    operation: origin?.operation ?? null,
    time: wallTime.toISOString(),
    clusterTime: timestampJson(clusterTime),
    user: origin?.user ?? null,
    userDb: origin?.userDb,
    appName: origin?.appName ?? null,
    command: origin?.command ?? null,
    comment: origin?.comment === undefined ? undefined : new JsonText(BSON.EJSON.stringify(origin.comment)),
    namespaces,
    documents: documentsOf(summary),
    inserted,
    updated,
    deleted,
    schemaChanges,
  };
}
