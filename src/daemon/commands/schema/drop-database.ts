import * as collections from '../../../engine/schema/collections.js';
import type { WireCommand } from '../../requests/request.js';

export const dropDatabase: WireCommand = {
  async run({ fields, database, core, operation }) {
    fields.finish();
    await operation.wait(collections.dropDatabase(core, database));
    return {};
  },
};
