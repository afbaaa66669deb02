import { databaseOf, parseNamespace } from '../../../engine/base/namespace.js';
import * as collections from '../../../engine/execution/schema/collections.js';
import { databaseTarget, needs } from '../../../engine/storage/access/actions.js';
import type { WireCommand } from '../../requests/request.js';

export const renameCollection: WireCommand = {
  privileges({ fields, fullNamespace: from, grants }) {
    const to = parseNamespace(fields.string('to') ?? fields.missing('to'));
    const database = databaseTarget(databaseOf(from));
    const replacing = fields.flag('dropTarget') ? needs(to, 'dropCollection') : [];
    if (databaseOf(from) !== databaseOf(to) || !grants.allows('renameCollectionSameDB', database)) {
      return [...needs(from, 'find', 'dropCollection'), ...needs(to, 'insert', 'createIndex'), ...replacing];
    }
    // A new name must not let a user read what the old one did not.
    const reading = grants.allows('find', to) ? needs(from, 'find') : [];
    return [...needs(database, 'renameCollectionSameDB'), ...reading, ...replacing];
  },
  adminOnly: true,
  async run({ fields, fullNamespace, core, operation, origin }) {
    const to = parseNamespace(fields.string('to') ?? fields.missing('to'));
    const dropTarget = fields.flag('dropTarget') ?? false;
    fields.refuse('stayTemp');
    fields.finish();
    await operation.wait(collections.renameCollection(core, fullNamespace, to, dropTarget, origin));
    return {};
  },
};
