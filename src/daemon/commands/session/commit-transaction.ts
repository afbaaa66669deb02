import type { WriteId } from '../../../engine/storage/journal/record.js';
import { ANY_PRIVILEGE } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';

export const commitTransaction: WireCommand = {
  privileges: ANY_PRIVILEGE,
  role: 'transactionEnd',
  adminOnly: true,
  async run(request) {
    request.fields.finish();
    request.operationTime = await request.operation.finish(request.engine.transactions.commit(request.id as WriteId));
    return {};
  },
};
