import { HANDSHAKE } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';

/** The legacy `mongo` shell asks this before it logs in. */
export const whatsmyuri: WireCommand = {
  privileges: HANDSHAKE,
  run({ fields, connection }) {
    fields.finish();
    return { you: connection.address };
  },
};
