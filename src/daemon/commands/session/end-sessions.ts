import { Doc } from '../../../engine/base/bson/document.js';
import { isArray } from '../../../engine/base/bson/value.js';
import { CommandError, unsupported } from '../../../engine/base/errors.js';
import { ANY_PRIVILEGE, onCluster } from '../../access/privileges.js';
import type { Request, WireCommand } from '../../requests/request.js';
import { sessionOf } from '../../requests/sessions.js';

/** Ends the commands, transactions and cursors that these sessions, or all, have on this node. */
async function end(request: Request, sessions: ReadonlySet<string> | undefined) {
  const { fields, engine, gateway } = request;
  fields.finish();
  gateway.running.killSessions(sessions, request);
  gateway.cursors.killSessions(sessions);
  await engine.transactions.endSessions(sessions);
  return {};
}

export const endSessions: WireCommand = {
  privileges: ANY_PRIVILEGE,
  run(request) {
    const { argument, name } = request;
    if (!isArray(argument) || !argument.every((lsid) => lsid instanceof Doc)) {
      throw new CommandError('TypeMismatch', `${name} takes a list of session ids`);
    }
    return end(request, new Set(argument.map((lsid) => sessionOf(lsid, request.connection))));
  },
};

export const killAllSessions: WireCommand = {
  privileges: onCluster('killAnySession'),
  run(request) {
    if (!isArray(request.argument) || request.argument.length > 0) throw unsupported('killAllSessions for given users');
    return end(request, undefined);
  },
};
