import { type Fields, isFields } from '../ejson/values.js';
import type { WatchFlags } from './flags.js';
import { isToDatabase } from './job.js';

/** A path that starts like this is about the event. Any other is about the document that changed. */
const EVENT_PATH = new RegExp(
  `^(${[
    'operationType',
    'ns',
    'documentKey',
    'fullDocument',
    'fullDocumentBeforeChange',
    'updateDescription',
    'clusterTime',
    'wallTime',
    'lsid',
    'txnNumber',
    'collectionUUID',
    'operationDescription',
    'stateBeforeChange',
    'nsType',
    // Documents have an `_id` too, and often a `to`.
    '_id\\._data',
    'to\\.db',
    'to\\.coll',
  ].join('|')})(\\.|$)`,
);

const AFTER = 'fullDocument.';
const BEFORE = 'fullDocumentBeforeChange';

type Rename = (path: string) => string;

const mapFields = (fields: Fields, map: (name: string, value: unknown) => [string, unknown]): Fields =>
  new Map([...fields].map(([name, value]) => map(name, value)));

function renameInExpression(expression: unknown, rename: Rename): unknown {
  if (typeof expression === 'string') {
    return /^\$[^$]/.test(expression) ? `$${rename(expression.slice(1))}` : expression;
  }
  if (Array.isArray(expression)) return expression.map((item) => renameInExpression(item, rename));
  if (!isFields(expression) || expression.has('$literal')) return expression;
  return mapFields(expression, (name, value) => [name, renameInExpression(value, rename)]);
}

function renamePaths(filter: Fields, rename: Rename): Fields {
  const renamed = [...filter].map(([name, value]): [string, unknown] => {
    if (name === '$expr') return [name, renameInExpression(value, rename)];
    if (!name.startsWith('$')) return [rename(name), value];
    const clauses =
      Array.isArray(value) && value.map((clause) => (isFields(clause) ? renamePaths(clause, rename) : clause));
    return [name, clauses || value];
  });
  const result = new Map(renamed);
  // `total` and `fullDocument.total` end up with one name, and both conditions must hold.
  return result.size === filter.size ? result : new Map([['$and', renamed.map((clause) => new Map([clause]))]]);
}

/** A `--match` filter, restated on the fields of an event. */
export interface EventFilter {
  readonly filter: Fields;
  /** Whether it reads the changed document, which an update does not carry unless asked, nor a delete at all. */
  readonly readsDocument: boolean;
  /** Whether it names the pre-image itself. */
  readonly readsBefore: boolean;
}

function pathsIn(filter: Fields): string[] {
  const paths: string[] = [];
  renamePaths(filter, (path) => {
    paths.push(path);
    return path;
  });
  return paths;
}

export function toEventFilter(filter: Fields): EventFilter {
  const onEvent = renamePaths(filter, (path) => {
    const eventPath = EVENT_PATH.test(path) ? path : `${AFTER}${path}`;
    // Every event about a document carries its key, so a filter on `_id` needs no image.
    return eventPath.replace(/^fullDocument(?=\._id(\.|$))/, 'documentKey');
  });
  const paths = pathsIn(onEvent);
  return {
    filter: onEvent,
    readsDocument: paths.some((path) => path.startsWith(AFTER)),
    readsBefore: paths.some((path) => path.startsWith(BEFORE)),
  };
}

const onPreImage = (filter: Fields): Fields =>
  renamePaths(filter, (path) => (path.startsWith(AFTER) ? `${BEFORE}.${path.slice(AFTER.length)}` : path));

/** The same filter, which judges a delete by the document that was deleted. */
export const includingDeletes = (filter: Fields): object => ({
  $or: [
    { $and: [{ operationType: { $ne: 'delete' } }, filter] },
    { $and: [{ operationType: 'delete' }, onPreImage(filter)] },
  ],
});

/** The updates and replaces of documents that matched the filter before the change, whether or not they still do. */
export const changesOfFormerMatches = (filter: Fields): object => ({
  $and: [{ operationType: { $in: ['update', 'replace'] } }, onPreImage(filter)],
});

/** Drops and renames remove documents without naming them, so only the filter's other conditions can judge these. */
export function dropsAndRenames(filter: Fields): object {
  const isOfDocument = (clause: Fields) =>
    pathsIn(clause).some((path) => /^(fullDocument|documentKey|updateDescription)/.test(path));
  const others = [...filter].map((clause) => new Map([clause])).filter((clause) => !isOfDocument(clause));
  return { $and: [{ operationType: { $in: ['drop', 'rename'] } }, ...others] };
}

/** The operations to which a filter plainly limits itself, if it does. */
function operationsOf(filter: Fields): unknown[] | undefined {
  const condition = filter.get('operationType');
  const operand = isFields(condition) ? (condition.get('$in') ?? condition.get('$eq')) : condition;
  const operations = [operand].flat();
  return operations.every((operation) => typeof operation === 'string') ? operations : undefined;
}

/**
 * The filter that a document must go on matching to stay in a copy, if `--match` makes one. The copy is then also sent
 * the changes after which a document no longer matches, and tells them apart with this.
 */
export function membershipOf(flags: WatchFlags): Fields | undefined {
  if (!flags.match || !isToDatabase(flags)) return undefined;
  const { filter, readsDocument, readsBefore } = toEventFilter(flags.match);
  const seesChanges = wants(flags, filter, 'update') || wants(flags, filter, 'replace');
  return readsDocument && !readsBefore && seesChanges ? filter : undefined;
}

/** Whether `--op` and the filter both let an operation through. */
export const wants = (flags: WatchFlags, filter: Fields, operation: string): boolean =>
  [flags.op, operationsOf(filter)].every((operations) => operations?.includes(operation) ?? true);
