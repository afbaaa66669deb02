import { parseNamespace } from '../../../engine/namespace.js';
import * as collections from '../../../engine/schema/collections.js';
import { onFullNamespace } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';

export const renameCollection: WireCommand = {
  privileges: onFullNamespace('renameCollectionSameDB'),
  adminOnly: true,
  async run({ fields, fullNamespace, core, operation }) {
    const to = parseNamespace(fields.string('to') ?? fields.missing('to'));
    const dropTarget = fields.flag('dropTarget') ?? false;
    fields.refuse('stayTemp');
    fields.finish();
    await operation.wait(collections.renameCollection(core, fullNamespace, to, dropTarget));
    return {};
  },
};
