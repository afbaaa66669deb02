import { Doc, type Fields } from '../../engine/base/bson/document.js';
import { FieldReader } from '../../engine/base/bson/fields.js';
import { integer, isArray } from '../../engine/base/bson/value.js';
import { CommandError } from '../../engine/base/errors.js';
import { BARE_ERROR_BYTES, DOCUMENT_BYTES_MAX, WRITE_BATCH_STATEMENTS_MAX } from '../../engine/base/limits.js';
import type { Statement, UpdateStatement, WriteRequest, WriteResult } from '../../engine/execution/writes/request.js';
import type { Request } from './request.js';

// What the commands that write documents have in common.

export function readBatch({ fields }: Request, name: string): readonly Doc[] {
  const batch = fields.documents(name) ?? fields.missing(name);
  if (batch.length > 0 && batch.length <= WRITE_BATCH_STATEMENTS_MAX) return batch;
  throw new CommandError(
    'InvalidLength',
    `Write batch sizes must be between 1 and ${WRITE_BATCH_STATEMENTS_MAX}. Got ${batch.length} operations.`,
  );
}

/** Reads each entry of a batch with a reader of its own. */
export const readStatements = (request: Request, name: string, read: (fields: FieldReader) => Statement): Statement[] =>
  readBatch(request, name).map((entry) => {
    const fields = new FieldReader(entry, `${request.name}.${name}`);
    const statement = read(fields);
    fields.finish();
    return statement;
  });

export function readUpdate(fields: FieldReader, name: string): UpdateStatement['update'] | undefined {
  const update = fields.value(name);
  if (update === undefined || update instanceof Doc) return update;
  if (isArray(update) && update.every((stage) => stage instanceof Doc)) return update;
  throw new CommandError('FailedToParse', 'An update must be an object or an array of stages');
}

export async function write(
  request: Request,
  statements: readonly Statement[],
  { namespace, itemizes }: Pick<WriteRequest, 'namespace' | 'itemizes'> = request,
): Promise<WriteResult> {
  const { fields, transaction, engine, operation } = request;
  const id = transaction ? undefined : request.id;
  const origin = transaction ? undefined : request.origin;
  const ordered = fields.flag('ordered') ?? true;
  const bypassValidation = fields.flag('bypassDocumentValidation');
  const keepsEmptyTimestamps = fields.flag('bypassEmptyTsReplacement');
  const variables = fields.document('let');
  const job = {
    namespace,
    statements,
    ordered,
    bypassValidation,
    keepsEmptyTimestamps,
    variables,
    itemizes,
    id,
    origin,
  };
  fields.refuse('encryptionInformation');
  fields.finish();
  for (const { kind } of statements) request.gateway.statistics.operations[kind]++;
  if (id) engine.transactions.yieldTo(id);
  let result = await (transaction ? transaction.write(job, operation) : engine.writes.write(job, operation));
  if (id && result.rerunsAfter && (await isClientWaiting(request))) {
    result = await engine.writes.write({ ...job, rerunsAfter: result.rerunsAfter }, operation);
  }
  request.operationTime = result.time;
  request.written = result;
  return result;
}

/**
 * A retry runs the statements that failed again. A first attempt that arrives after its retry has been answered looks
 * the same and must not, but its client has hung up, which shows once the rest of what it sent has been read.
 */
async function isClientWaiting({ core, connection, operation }: Request): Promise<boolean> {
  await operation.wait(core.barrier());
  await operation.yield();
  return !connection.isClosed;
}

/** Errors share the room that upserted ids leave. One that does not fit keeps only its index and code. */
export function writeReply({ matched, errors, upserted }: WriteResult): Fields {
  if (errors.length === 0) return { n: integer(matched) };
  let roomBytes = DOCUMENT_BYTES_MAX - BARE_ERROR_BYTES * (errors.length + upserted.length);
  for (const entry of upserted) roomBytes -= entry.byteLength;
  const fit = (error: Doc) => {
    if (error.byteLength > roomBytes) {
      return Doc.from({ index: error.get('index'), code: error.get('code'), errmsg: '' });
    }
    roomBytes -= error.byteLength;
    return error;
  };
  return { n: integer(matched), writeErrors: errors.map(fit) };
}
