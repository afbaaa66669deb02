import { Doc } from '../../../engine/bson/document.js';
import type { FieldReader } from '../../../engine/bson/fields.js';
import { QueryCursor } from '../../../engine/reads/cursor.js';
import type { FindRequest } from '../../../engine/reads/queries.js';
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
  };
  const cursor = {
    batchSize: fields.count('batchSize'),
    singleBatch: fields.flag('singleBatch'),
    idleMsMax: fields.flag('noCursorTimeout') ? PATIENT_IDLE_MS_MAX : undefined,
  };
  // Permissions, which need not be used.
  fields.accept('allowDiskUse', 'allowPartialResults', 'oplogReplay');
  fields.refuse('tailable', 'awaitData', 'min', 'max', 'returnKey', 'showRecordId');
  fields.finish();
  return { query, cursor };
}

export const find: WireCommand = {
  privileges: onCollection('find'),
  role: 'statement',
  readsSnapshots: true,
  async run(request) {
    const { namespace, operation } = request;
    const { query, cursor } = readFind(request.fields);
    const batches = (await openQueries(request)).find(namespace, query);
    return openCursor(request, namespace, new QueryCursor(batches, operation, query.limit), cursor);
  },
};
