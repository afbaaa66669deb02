import { HANDSHAKE } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';

export const ping: WireCommand = {
  privileges: HANDSHAKE,
  async run({ core, operation }) {
    // Clients take its operationTime as the point to start a stream from.
    await operation.wait(core.barrier());
    return {};
  },
};
