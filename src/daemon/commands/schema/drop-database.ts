import * as collections from '../../../engine/execution/schema/collections.js';
import { onDatabase } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';

export const dropDatabase: WireCommand = {
  privileges: onDatabase('dropDatabase'),
  async run({ fields, database, core, operation, origin }) {
    fields.finish();
    await operation.wait(collections.dropDatabase(core, database, origin));
    return {};
  },
};
