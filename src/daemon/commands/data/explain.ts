import { Doc, type Fields } from '../../../engine/base/bson/document.js';
import { FieldReader } from '../../../engine/base/bson/fields.js';
import { integer } from '../../../engine/base/bson/value.js';
import { CommandError, unsupported } from '../../../engine/base/errors.js';
import { type Namespace, toNamespace } from '../../../engine/base/namespace.js';
import type { LaterStage } from '../../../engine/execution/reads/explain.js';
import type { FindRequest } from '../../../engine/execution/reads/queries.js';
import type { Statement } from '../../../engine/execution/writes/request.js';
import { needs } from '../../../engine/storage/access/actions.js';
import { pipelineNeeds } from '../../access/pipeline-needs.js';
import { type Explanation, explained, explainPipeline } from '../../requests/explaining.js';
import { openQueries } from '../../requests/reading.js';
import type { Request, WireCommand } from '../../requests/request.js';
import { readAggregate } from './aggregate.js';
import { readCount } from './count.js';
import { readDelete } from './delete.js';
import { readDistinct } from './distinct.js';
import { readFind } from './find.js';
import { readFindAndModify } from './find-and-modify.js';
import { readUpdateEntry } from './update.js';

/** Each command that can be explained, as the `find` that it runs and what it does with the result. */
type Search = { readonly query: FindRequest; readonly last?: string };

function searchOfWrite(fields: FieldReader, statement: Statement): Search {
  const variables = fields.document('let');
  fields.accept('ordered', 'bypassDocumentValidation');
  const { kind, filter, sort, hint, collation, multi } = statement as Exclude<Statement, { kind: 'insert' }>;
  return {
    query: { filter, sort, hint, collation, variables, limit: multi ? undefined : 1 },
    last: kind.toUpperCase(),
  };
}

const onlyStatement = (name: string, read: (entry: FieldReader) => Statement) => (fields: FieldReader) => {
  const [entry, another] = fields.documents(name) ?? fields.missing(name);
  if (!entry || another) throw new CommandError('InvalidLength', 'explained write batches must be of size 1');
  const reader = new FieldReader(entry, name);
  const statement = read(reader);
  reader.finish();
  return searchOfWrite(fields, statement);
};

const SEARCHES = new Map<string, (fields: FieldReader) => Search>([
  ['count', (fields) => ({ query: readCount(fields), last: 'COUNT' })],
  ['delete', onlyStatement('deletes', readDelete)],
  ['distinct', (fields) => ({ query: readDistinct(fields).query })],
  ['find', (fields) => ({ query: readFind(fields).query })],
  ['findAndModify', (fields) => searchOfWrite(fields, readFindAndModify(fields))],
  ['update', onlyStatement('updates', readUpdateEntry)],
]);

function innerOf({ argument, database }: Request): { name: string; namespace: Namespace; inner: FieldReader } {
  if (!(argument instanceof Doc)) throw new CommandError('TypeMismatch', 'explain takes a command');
  const name = argument.fields[0]?.[0] ?? '';
  if (name !== 'aggregate' && !SEARCHES.has(name)) throw unsupported(`explain of ${JSON.stringify(name)}`);
  const inner = new FieldReader(argument, name);
  const collection = inner.value(name);
  inner.accept('comment', 'maxTimeMS', 'readConcern', 'writeConcern', 'lsid', '$db');
  return {
    name,
    namespace: typeof collection === 'string' ? toNamespace(database, collection) : `${database}.`,
    inner,
  };
}

/** Says how a command finds its documents and, if asked, how many it reads. Nothing is written. */
export const explain: WireCommand = {
  privileges(request) {
    const { name, namespace, inner } = innerOf(request);
    return name === 'aggregate' ? pipelineNeeds(request, namespace, inner.array('pipeline')) : needs(namespace, 'find');
  },
  async run(request): Promise<Fields> {
    const verbosity = request.fields.choice('verbosity', ['queryPlanner', 'executionStats', 'allPlansExecution']);
    const executes = verbosity !== 'queryPlanner';
    request.fields.finish();
    const { name, namespace, inner } = innerOf(request);
    const readSearch = SEARCHES.get(name);
    if (!readSearch) return explainPipeline(request, namespace, readAggregate(inner).query, executes);
    const { query, last } = readSearch(inner);
    inner.finish();

    const { skip, limit, projection } = query;
    const later: LaterStage[] = [];
    if (skip) later.push({ stage: 'SKIP', skipAmount: integer(skip) });
    if (limit) later.push({ stage: 'LIMIT', limitAmount: integer(limit) });
    if (projection?.isEmpty === false) later.push({ stage: 'PROJECTION_DEFAULT', transformBy: projection });
    if (last) later.push({ stage: last });
    const queries = await openQueries(request);
    const explanation: Explanation = { queries, namespace, batches: queries.find(namespace, query), later, executes };
    return explained(request, explanation);
  },
};
