import { Doc } from '../../../engine/bson/document.js';
import { HANDSHAKE } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';

export const connectionStatus: WireCommand = {
  privileges: HANDSHAKE,
  run({ fields }) {
    const authenticatedUserPrivileges = fields.flag('showPrivileges') ? [] : undefined;
    fields.finish();
    return { authInfo: Doc.from({ authenticatedUsers: [], authenticatedUserRoles: [], authenticatedUserPrivileges }) };
  },
};
