import { Doc, type Fields } from '../../engine/base/bson/document.js';
import { FieldReader } from '../../engine/base/bson/fields.js';
import type { Value } from '../../engine/base/bson/value.js';
import { CommandError } from '../../engine/base/errors.js';
import { documentsStage } from '../../engine/execution/reads/queries.js';
import type { Request } from '../requests/request.js';
import { collStatsReport, dataDistributionReport, indexStatsReport } from './collections.js';
import { currentOpReport, sessionsReport } from './operations.js';

interface Report {
  /** What the `aggregate` that begins with it must name. */
  readonly on: 'a collection' | 'a database' | 'the database admin';
  /** Reads the stage's options and finishes them. */
  read(request: Request, options: FieldReader): Fields[] | Promise<Fields[]>;
}

/** The first stages that describe the server, and read no documents. */
const REPORTS = new Map<string, Report>([
  ['$collStats', { on: 'a collection', read: collStatsReport }],
  ['$currentOp', { on: 'the database admin', read: currentOpReport }],
  ['$indexStats', { on: 'a collection', read: indexStatsReport }],
  ['$listLocalSessions', { on: 'a database', read: sessionsReport }],
  ['$shardedDataDistribution', { on: 'the database admin', read: dataDistributionReport }],
]);

const firstStageOf = ([first]: readonly Value[]) =>
  first instanceof Doc && first.fields.length === 1 ? first.fields[0] : undefined;

export const isReportPipeline = (pipeline: readonly Value[]): boolean => REPORTS.has(firstStageOf(pipeline)?.[0] ?? '');

/** The pipeline with its report in place of its first stage, so that it needs no collection. */
export async function withReport(request: Request, pipeline: readonly Value[]): Promise<Value[]> {
  const [name = '', options] = firstStageOf(pipeline) ?? [];
  const { on, read } = REPORTS.get(name) as Report;
  if (request.transaction) {
    throw new CommandError('OperationNotSupportedInTransaction', `${name} cannot be used in a transaction`);
  }
  const isOnCollection = typeof request.argument === 'string';
  if (isOnCollection !== (on === 'a collection') || (on === 'the database admin' && request.database !== 'admin')) {
    throw new CommandError('InvalidNamespace', `${name} must be run on ${on}`);
  }
  if (!(options instanceof Doc)) throw new CommandError('TypeMismatch', `${name} takes a document of options`);
  await request.operation.wait(request.core.barrier());
  const rows = await read(request, new FieldReader(options, name));
  return [documentsStage(rows.map(Doc.from)), ...pipeline.slice(1)];
}
