import { identical } from '../../engine/base/bson/compare.js';
import type { Doc, Fields } from '../../engine/base/bson/document.js';
import type { FieldReader } from '../../engine/base/bson/fields.js';
import type { Request } from '../requests/request.js';
import { effectiveUsersOf } from '../requests/running-commands.js';
import { lsidOf } from '../requests/sessions.js';

/** Every user's, or only those of the request's own. */
export async function listOperations(
  { gateway, connection, operation }: Request,
  ofAllUsers: boolean,
  isLocal = false,
): Promise<Doc[]> {
  const operations = isLocal ? gateway.running.listOwn() : await operation.wait(gateway.running.list());
  const own = effectiveUsersOf(connection);
  return operations.filter((each) => ofAllUsers || identical(each.get('effectiveUsers') ?? [], own));
}

export async function currentOpReport(request: Request, fields: FieldReader): Promise<Fields[]> {
  const [ofAllUsers = false, isLocal] = [fields.flag('allUsers'), fields.flag('localOps')];
  // Only running commands are operations here, so these have nothing to add.
  fields.accept('idleConnections', 'idleSessions', 'truncateOps');
  fields.refuse('idleCursors', 'backtrace', 'targetAllNodes');
  fields.finish();
  return (await listOperations(request, ofAllUsers, isLocal)).map((operation) => Object.fromEntries(operation.fields));
}

/** A node keeps nothing for an idle session, so these are the ones with a command, a cursor or a transaction open. */
export function sessionsReport({ gateway, engine, connection }: Request, fields: FieldReader): Fields[] {
  const digest = fields.flag('allUsers') ? '' : (connection.login?.digest ?? '');
  fields.refuse('users');
  fields.finish();
  const sessions = new Set([
    ...gateway.running.sessions,
    ...gateway.cursors.sessions,
    ...engine.transactions.openSessions,
  ]);
  return [...sessions].flatMap((session) => (session?.endsWith(digest) ? [{ _id: lsidOf(session) }] : []));
}
