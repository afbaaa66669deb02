import { needs } from '../../../engine/access/actions.js';
import { checkSameOptions, createCollection, creationOf } from '../../../engine/schema/collections.js';
import { creationOptions, readOptions } from '../../../engine/schema/options.js';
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
  async run({ fields, namespace, core, transaction, operation }) {
    const options = creationOptions(readOptions(fields), fields.document('collation'));
    fields.refuse('capped', 'size', 'max', 'timeseries', 'expireAfterSeconds', 'clusteredIndex', 'encryptedFields');
    fields.refuse('storageEngine', 'indexOptionDefaults', 'idIndex');
    fields.finish();
    const present = transaction?.draft.collection(namespace);
    if (present) checkSameOptions(present, options);
    else if (transaction) transaction.draft.define(creationOf(core, namespace, options));
    else await operation.wait(createCollection(core, namespace, options));
    return {};
  },
};
