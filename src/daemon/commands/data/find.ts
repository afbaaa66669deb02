import { Doc } from '../../../engine/base/bson/document.js';
import type { FieldReader } from '../../../engine/base/bson/fields.js';
import { CommandError } from '../../../engine/base/errors.js';
import { QueryCursor } from '../../../engine/execution/reads/cursor.js';
import type { FindRequest } from '../../../engine/execution/reads/queries.js';
import { TailingCursor } from '../../../engine/execution/reads/tailing.js';
import { onCollection } from '../../access/privileges.js';
import { openCursor, openQueries, readHint, readSort } from '../../requests/reading.js';
import type { WireCommand } from '../../requests/request.js';

/** Even under `noCursorTimeout`, a cursor whose client has vanished must go some day. */
const PATIENT_IDLE_MS_MAX = 24 * 60 * 60_000;

export function readFind(fields: FieldReader) {
  const query: FindRequest = {
    filter: fields.document('filter') ?? Doc.EMPTY,
    sort: readSort(fields),
    projection: fields.document('projection'),
    hint: readHint(fields),
    skip: fields.count('skip'),
    limit: fields.count('limit') || undefined,
    collation: fields.document('collation'),
    variables: fields.document('let'),
    allowsDisk: fields.flag('allowDiskUse'),
    collectionUuid: fields.value('collectionUUID'),
  };
  const cursor = {
    batchSize: fields.count('batchSize'),
    singleBatch: fields.flag('singleBatch'),
    idleMsMax: fields.flag('noCursorTimeout') ? PATIENT_IDLE_MS_MAX : undefined,
  };
  // These only permit a shortcut, which Tesela does not take.
  fields.accept('allowPartialResults', 'oplogReplay');
  const [tails, awaitsData = false] = [fields.flag('tailable'), fields.flag('awaitData')];
  if (awaitsData && !tails) {
    throw new CommandError('FailedToParse', "Cannot set 'awaitData' without also setting 'tailable'");
  }
  fields.refuse('encryptionInformation', 'min', 'max', 'returnKey', 'showRecordId');
  fields.finish();
  return { query, cursor, tails, awaitsData };
}

export const find: WireCommand = {
  privileges: onCollection('find'),
  role: 'statement',
  readsSnapshots: true,
  async run(request) {
    const { namespace, operation } = request;
    const { query, cursor, tails, awaitsData } = readFind(request.fields);
    if (tails && (request.transaction || request.readConcern?.level === 'snapshot')) {
      throw new CommandError('OperationNotSupportedInTransaction', 'A tailable cursor cannot read from a snapshot');
    }
    const queries = await openQueries(request);
    // What is not stored is refused, or computed, as for any other read.
    const source =
      tails && request.core.state.catalog.get(namespace)
        ? new TailingCursor(request.core, namespace, query, operation, awaitsData)
        : new QueryCursor(queries.find(namespace, query), operation, query.limit);
    return await openCursor(request, namespace, source, cursor);
  },
};
