import type { FieldReader } from '../../../engine/base/bson/fields.js';
import type { Value } from '../../../engine/base/bson/value.js';
import { CommandError } from '../../../engine/base/errors.js';
import type { Namespace } from '../../../engine/base/namespace.js';
import { QueryCursor } from '../../../engine/execution/reads/cursor.js';
import { environmentFor } from '../../../engine/execution/reads/environment.js';
import type { AggregateRequest } from '../../../engine/execution/reads/queries.js';
import { splitOutput } from '../../../engine/execution/writes/output/spec.js';
import { parseStage } from '../../../engine/query/pipeline/stages.js';
import type { ChangeStream } from '../../../engine/services/streams/stream.js';
import { isStreamPipeline } from '../../../engine/services/streams/streams.js';
import { pipelineNeeds } from '../../access/pipeline-needs.js';
import { isReportPipeline, withReport } from '../../reports/stages.js';
import { explainPipeline } from '../../requests/explaining.js';
import { originRightsOf } from '../../requests/origins.js';
import { openCursor, openQueries, readBatchSize, readHint } from '../../requests/reading.js';
import type { Request, WireCommand } from '../../requests/request.js';
import { claimantOf } from '../../requests/stream-rights.js';

const NOT_IN_TRANSACTIONS = new Set(['$changeStream', '$out', '$merge']);

const targetOf = (request: Request): Namespace =>
  typeof request.argument === 'string' ? request.namespace : `${request.database}.`;

export function readAggregate(fields: FieldReader) {
  const query = {
    pipeline: fields.array('pipeline') ?? fields.missing('pipeline'),
    hint: readHint(fields),
    collation: fields.document('collation'),
    variables: fields.document('let'),
    allowsDisk: fields.flag('allowDiskUse'),
  };
  const [cursor, explains] = [fields.document('cursor'), fields.flag('explain')];
  const bypassValidation = fields.flag('bypassDocumentValidation');
  fields.refuse('encryptionInformation');
  fields.finish();
  return { query, hasCursor: cursor !== undefined, batchSize: readBatchSize(cursor), explains, bypassValidation };
}

export const aggregate: WireCommand = {
  privileges: (request) => pipelineNeeds(request, targetOf(request), request.fields.array('pipeline')),
  role: 'statement',
  readsSnapshots: true,
  async run(request) {
    const { fields, database, operation } = request;
    const isOnCollection = typeof request.argument === 'string';
    const target = targetOf(request);
    const { query, hasCursor, batchSize, explains, bypassValidation } = readAggregate(fields);
    if (request.transaction) checkFitsTransaction(query.pipeline);
    if (explains) return explainPipeline(request, target, query, false);
    if (!hasCursor) throw new CommandError('FailedToParse', "The 'cursor' option is required");

    const source = isStreamPipeline(query.pipeline)
      ? await openStream(request, target, query)
      : new QueryCursor(await resultsOf(request, target, query, bypassValidation), operation);
    return openCursor(request, isOnCollection ? target : `${database}.$cmd.aggregate`, source, { batchSize });
  },
};

/** A pipeline that writes has done so, and has no results, by the time this returns. */
async function resultsOf(
  request: Request,
  target: Namespace,
  query: AggregateRequest,
  bypassValidation: boolean | undefined,
) {
  const { engine, core, operation } = request;
  const { stages, output } = splitOutput(target, query.pipeline);
  if (output && request.readConcern?.level === 'linearizable') {
    throw new CommandError('InvalidOptions', `$${output.kind} does not support the read concern level 'linearizable'`);
  }
  const [source, pipeline] = isReportPipeline(stages)
    ? [`${request.database}.`, await withReport(request, stages)]
    : [target, stages];
  const batches = (await openQueries(request)).aggregate(source, { ...query, pipeline });
  if (!output) return batches;
  const environment = environmentFor(core, core.state.catalog.get(target), query);
  request.operationTime = await engine.outputs.write(output, batches, {
    environment,
    bypassValidation,
    operation,
    origin: request.origin,
  });
  return [];
}

function checkFitsTransaction(pipeline: readonly Value[]): void {
  for (const { name } of pipeline.map(parseStage)) {
    if (NOT_IN_TRANSACTIONS.has(name)) {
      throw new CommandError('OperationNotSupportedInTransaction', `${name} cannot be used in a transaction`);
    }
  }
}

async function openStream(request: Request, target: Namespace, query: AggregateRequest): Promise<ChangeStream> {
  request.activity = 'stream';
  if ((request.readConcern?.level ?? 'majority') !== 'majority') {
    throw new CommandError('InvalidOptions', "$changeStream supports only the read concern level 'majority'");
  }
  const takeAttendance = () => request.gateway.rollCall.take();
  const opening = request.engine.openStream({
    ...query,
    target,
    maySee: originRightsOf(request.gateway.guard, request.connection),
    claimant: claimantOf(request),
    takeAttendance,
  });
  const stream = await request.operation.wait(opening);
  request.gateway.checkWelcoming();
  stream.client = { address: request.connection.address, appName: request.connection.appName };
  stream.connection = request.connection;
  return stream;
}
