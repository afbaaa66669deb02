import type { WriteId } from '../../../engine/journal/record.js';
import type { WireCommand } from '../../requests/request.js';

export const abortTransaction: WireCommand = {
  role: 'transactionEnd',
  adminOnly: true,
  async run({ fields, engine, id, operation }) {
    fields.finish();
    await operation.wait(engine.transactions.abort(id as WriteId));
    return {};
  },
};
