import { Doc, type Field, type Fields } from '../../engine/base/bson/document.js';
import { FieldReader } from '../../engine/base/bson/fields.js';
import type { Timestamp, Value } from '../../engine/base/bson/value.js';
import { CommandError } from '../../engine/base/errors.js';
import { CURSOR_IDLE_MS_MAX } from '../../engine/base/limits.js';
import { MEMORY } from '../../engine/base/memory.js';
import { Reservation } from '../../engine/base/structures/memory-pool.js';
import { toTimestamp } from '../../engine/base/time/cluster-time.js';
import { QueryCursor } from '../../engine/execution/reads/cursor.js';
import { Queries } from '../../engine/execution/reads/queries.js';
import { Snapshot } from '../../engine/execution/reads/snapshot.js';
import { ChangeStream } from '../../engine/services/streams/stream.js';
import { shapeOf } from '../statistics/shape.js';
import { awaitReadable, readTimeOf } from './concerns.js';
import type { Request } from './request.js';
import { abridged } from './running/current-op.js';
import type { Batch, Cursor } from './running/cursors.js';

// What the commands that read have in common.

const FIRST_BATCH_DOCUMENTS = 101;
const TAILING_WAIT_MS = 1000;
/** For a cursor's id, namespace and token. */
const CURSOR_FIELDS_BYTES = 512;

/** Reads through the request's transaction, or at the time that its read concern calls for. */
export async function openQueries(request: Request): Promise<Queries> {
  const { core, transaction, readConcern, operation } = request;
  if (transaction) return noted(request, new Queries(core, transaction.reader, operation));
  await awaitReadable(core, readConcern, request.mayLag, operation);
  const time = readTimeOf(core, readConcern);
  request.gateway.guard.confirm(request);
  const snapshot = new Snapshot(core, readConcern?.level === 'snapshot' ? time : undefined);
  request.operationTime = snapshot.time;
  return noted(request, new Queries(core, snapshot, operation));
}

function noted(request: Request, queries: Queries): Queries {
  request.queries = queries;
  return queries;
}

/** What a snapshot read tells its client, for later reads to name. */
export const snapshotTimeOf = ({ readConcern, transaction, operationTime }: Request): Timestamp | undefined =>
  readConcern?.level === 'snapshot' && !transaction ? toTimestamp(operationTime as number) : undefined;

export function readHint(fields: FieldReader): Doc | string | undefined {
  const hint = fields.value('hint');
  if (hint instanceof Doc) return hint.isEmpty ? undefined : hint;
  if (hint === undefined || typeof hint === 'string') return hint;
  throw new CommandError('FailedToParse', 'hint must be the name or the key of an index');
}

export function readSort(fields: FieldReader): Doc | undefined {
  const sort = fields.document('sort');
  return sort?.isEmpty ? undefined : sort;
}

/** Reads a `cursor: {batchSize}` option. */
export function readBatchSize(cursor: Doc | undefined): number | undefined {
  const fields = new FieldReader(cursor ?? Doc.EMPTY, 'cursor');
  const batchSize = fields.count('batchSize');
  fields.finish();
  return batchSize;
}

export function nextBatch(
  { source }: Pick<Cursor, 'source'>,
  countMax: number,
  waitMs: number | undefined,
  reservation: Reservation | undefined,
): Promise<Batch> {
  if (!(source instanceof ChangeStream)) return source.next(countMax, waitMs ?? TAILING_WAIT_MS, reservation);
  return source
    .next(countMax, waitMs, reservation)
    .then(({ events, resumeToken, isLast }) => ({ documents: events, resumeToken, isLast }));
}

export function cursorReply(
  request: Request,
  name: 'firstBatch' | 'nextBatch',
  batch: Batch,
  id: bigint,
  cursor: Cursor,
): Fields {
  request.replyBytes = batch.documents.reduce(
    (bytes, document) => bytes + document.byteLength + 10,
    CURSOR_FIELDS_BYTES,
  );
  request.returnedCount = batch.documents.length;
  cursor.returnedCount += batch.documents.length;
  cursor.batchCount++;
  if (batch.resumeToken) request.gateway.sentEventCount += batch.documents.length;
  const fields: Field[] = [[name, batch.documents]];
  if (batch.resumeToken) fields.push(['postBatchResumeToken', batch.resumeToken]);
  if (cursor.atClusterTime) fields.push(['atClusterTime', cursor.atClusterTime]);
  fields.push(['id', id], ['ns', cursor.namespace]);
  return { cursor: Doc.of(fields) };
}

interface CursorOptions {
  readonly batchSize: number | undefined;
  readonly singleBatch?: boolean | undefined;
  readonly idleMsMax?: number | undefined;
}

/** Answers with the first batch, and keeps the cursor if there may be more. */
export async function openCursor(
  request: Request,
  namespace: string,
  source: Cursor['source'],
  options: CursorOptions,
): Promise<Fields> {
  const { session, transaction, needs, connection, gateway } = request;
  const { batchSize = FIRST_BATCH_DOCUMENTS, singleBatch, idleMsMax = CURSOR_IDLE_MS_MAX } = options;
  const atClusterTime = snapshotTimeOf(request);
  const cursor: Cursor = {
    source,
    compiledBytes: 0,
    memory: new Reservation(MEMORY.queries),
    namespace,
    owner: connection.login?.uuid,
    needs,
    withheld: undefined,
    session,
    transaction,
    atClusterTime,
    idleMsMax,
    idleSinceMs: undefined,
    pinnedTo: connection.isLoadBalanced ? connection : undefined,
    opening: undefined,
    batchCount: 0,
    returnedCount: 0,
  };
  // A client that will not ask for more must be given all that fits.
  const mayCutShort = !singleBatch && Number.isFinite(batchSize);
  let id = 0n;
  try {
    const batch = await nextBatch(cursor, batchSize, 0, mayCutShort ? connection.replyReservation : undefined);
    gateway.guard.confirm(request);
    if (!batch.isLast && !singleBatch) {
      cursor.opening = describeOpening(request);
      cursor.compiledBytes = request.footprintBytes + (request.queries?.heldBytes ?? 0);
      id = gateway.cursors.add(cursor);
    }
    return cursorReply(request, 'firstBatch', batch, id, cursor);
  } finally {
    if (id === 0n && source instanceof QueryCursor) source.abandon();
  }
}

const describeOpening = ({ command, connection, core }: Request): Cursor['opening'] => ({
  command: abridged(command).detach(),
  shape: shapeOf(command),
  user: connection.login?.id,
  atMs: core.clock.wallMs(),
});

/** For the list commands. Some clients read only the first batch, so by default it holds all that fits. */
export const listCursor = (
  request: Request,
  namespace: string,
  documents: readonly Doc[],
  batchSize: number | undefined,
) =>
  openCursor(request, namespace, new QueryCursor(documents, request.operation), {
    batchSize: batchSize ?? Number.POSITIVE_INFINITY,
  });

export function cursorIdOf(value: Value | undefined): bigint {
  if (typeof value === 'bigint') return value;
  throw new CommandError('TypeMismatch', 'A cursor id must be a 64-bit integer');
}
