import { Doc } from '../../../engine/base/bson/document.js';
import type { FieldReader } from '../../../engine/base/bson/fields.js';
import { onCollection } from '../../access/privileges.js';
import { openQueries, readHint, snapshotTimeOf } from '../../requests/reading.js';
import type { WireCommand } from '../../requests/request.js';

export const readDistinct = (fields: FieldReader) => ({
  path: fields.string('key') ?? fields.missing('key'),
  query: {
    filter: fields.document('query') ?? Doc.EMPTY,
    hint: readHint(fields),
    collation: fields.document('collation'),
  },
});

export const distinct: WireCommand = {
  privileges: onCollection('find'),
  role: 'statement',
  readsSnapshots: true,
  async run(request) {
    const { fields, namespace } = request;
    const { path, query } = readDistinct(fields);
    fields.finish();
    const values = await (await openQueries(request)).distinct(namespace, path, query);
    return { values, atClusterTime: snapshotTimeOf(request) };
  },
};
