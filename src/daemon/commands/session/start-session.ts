import { randomUUID } from 'node:crypto';
import { SESSION_LIFETIME_MS } from '../../../engine/base/limits.js';
import { ANY_PRIVILEGE } from '../../access/privileges.js';
import type { WireCommand } from '../../requests/request.js';
import { lsidOf, sessionsIn } from '../../requests/sessions.js';

/** A node keeps nothing for a session until it is used, so this only makes up an id. */
export const startSession: WireCommand = {
  privileges: ANY_PRIVILEGE,
  run({ fields }) {
    fields.finish();
    return { id: lsidOf(randomUUID().replaceAll('-', '')), timeoutMinutes: SESSION_LIFETIME_MS / 60_000 };
  },
};

export const refreshSessions: WireCommand = {
  privileges: ANY_PRIVILEGE,
  async run(request) {
    const { fields, gateway, operation } = request;
    const sessions = sessionsIn(request);
    fields.finish();
    await operation.wait(gateway.running.refreshSessions(sessions));
    return {};
  },
};
