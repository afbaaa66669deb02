import { Doc } from '../../../engine/base/bson/document.js';
import { Grants } from '../../../engine/storage/access/grants.js';
import { HANDSHAKE } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';
import { idDocument, privilegeDocuments, roleDocuments } from './notation.js';

export const connectionStatus: WireCommand = {
  privileges: HANDSHAKE,
  run({ fields, core, gateway, connection }) {
    const showsPrivileges = fields.flag('showPrivileges');
    fields.finish();
    const user = gateway.guard.userOf(connection);
    const roles = core.state.accounts.withInherited(user?.roles ?? []);
    return {
      authInfo: Doc.from({
        authenticatedUsers: user ? [idDocument(user.id, 'user')] : [],
        authenticatedUserRoles: roleDocuments(roles.map(({ id }) => id)),
        authenticatedUserPrivileges: showsPrivileges ? privilegeDocuments(Grants.of(roles)) : undefined,
      }),
    };
  },
};
