import { isArray } from '../../../engine/base/bson/value.js';
import { unsupported } from '../../../engine/base/errors.js';
import { ANY_PRIVILEGE, onCluster } from '../../access/privileges.js';
import type { Request, WireCommand } from '../../requests/request.js';
import { sessionsIn } from '../../requests/sessions.js';

/** Ends the commands, transactions and cursors that these sessions, or all, have on this node. */
async function end(request: Request, sessions: ReadonlySet<string> | undefined) {
  const { fields, engine, gateway } = request;
  fields.finish();
  gateway.running.killSessions(sessions, request);
  gateway.cursors.killSessions(sessions);
  await engine.transactions.endSessions(sessions);
  await engine.transactions.freeReplies(sessions ?? [], request.operation);
  return {};
}

export const endSessions: WireCommand = {
  privileges: ANY_PRIVILEGE,
  run: (request) => end(request, new Set(sessionsIn(request))),
};

export const killAllSessions: WireCommand = {
  privileges: onCluster('killAnySession'),
  run(request) {
    if (!isArray(request.argument) || request.argument.length > 0) throw unsupported('killAllSessions for given users');
    return end(request, undefined);
  },
};
