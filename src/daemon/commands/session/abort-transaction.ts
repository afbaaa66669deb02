import type { WriteId } from '../../../engine/storage/journal/record.js';
import { ANY_PRIVILEGE } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';

export const abortTransaction: WireCommand = {
  privileges: ANY_PRIVILEGE,
  role: 'transactionEnd',
  adminOnly: true,
  async run({ fields, engine, id, operation }) {
    fields.finish();
    await operation.wait(engine.transactions.abort(id as WriteId));
    return {};
  },
};
