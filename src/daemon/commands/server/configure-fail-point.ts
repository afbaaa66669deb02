import { Doc } from '../../../engine/base/bson/document.js';
import { CommandError } from '../../../engine/base/errors.js';
import { onCluster } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';

export const configureFailPoint: WireCommand = {
  privileges: onCluster('configureFailPoint'),
  adminOnly: true,
  run({ fields, argument, gateway: { failPoints } }) {
    if (!failPoints) {
      throw new CommandError(
        'CommandNotFound',
        "no such command: 'configureFailPoint'; it needs `tesela start --test-commands`",
      );
    }
    const [mode, data] = [fields.value('mode'), fields.document('data') ?? Doc.EMPTY];
    fields.finish();
    failPoints.configure(String(argument), mode, data);
    return {};
  },
};
