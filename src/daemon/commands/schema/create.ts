import { compareValues } from '../../../engine/base/bson/compare.js';
import type { Doc } from '../../../engine/base/bson/document.js';
import type { FieldReader } from '../../../engine/base/bson/fields.js';
import { CommandError } from '../../../engine/base/errors.js';
import { checkSameOptions, createCollection, creationOf } from '../../../engine/execution/schema/collections.js';
import { readCreationOptions } from '../../../engine/execution/schema/options.js';
import { ID_INDEX } from '../../../engine/query/indexes/definition.js';
import { needs } from '../../../engine/storage/access/actions.js';
import { viewNeeds } from '../../access/view-needs.js';
import type { WireCommand } from '../../requests/request.js';

export const create: WireCommand = {
  privileges(request) {
    const { namespace, grants, fields } = request;
    // An insert would make the collection anyway.
    const byInsert = fields.value('viewOn') === undefined && grants.allows('insert', namespace);
    return [...needs(namespace, byInsert ? 'insert' : 'createCollection'), ...viewNeeds(request)];
  },
  role: 'statement',
  async run({ fields, namespace, core, transaction, operation, origin }) {
    const options = readCreation(fields);
    const present = transaction?.writeSet.collection(namespace);
    if (present) checkSameOptions(present, options);
    else if (transaction) transaction.writeSet.define(creationOf(core, namespace, options));
    else await operation.wait(createCollection(core, namespace, options, origin));
    return {};
  },
};

/** Reads all that follows the name in a `create` command, and gives the collection's options. */
export function readCreation(fields: FieldReader): Doc {
  const options = readCreationOptions(fields);
  fields.refuse('timeseries', 'expireAfterSeconds', 'encryptedFields');
  // Dumps carry these, which only tune MongoDB's own storage.
  for (const name of ['storageEngine', 'indexOptionDefaults']) fields.document(name);
  // mongorestore sends back what `listCollections` showed, and the index on `_id` can be nothing else.
  const idKey = fields.document('idIndex')?.get('key');
  if (idKey && compareValues(idKey, ID_INDEX.keyPattern) !== 0) {
    throw new CommandError('BadValue', 'idIndex needs the key {_id: 1}');
  }
  // These have had no effect since MongoDB 4.2, and old dumps still have them.
  fields.accept('flags');
  if (fields.flag('autoIndexId') === false) throw new CommandError('BadValue', 'autoIndexId cannot be false');
  fields.finish();
  return options;
}
