import { identical } from '../../engine/base/bson/compare.js';
import type { Doc, Fields } from '../../engine/base/bson/document.js';
import type { FieldReader } from '../../engine/base/bson/fields.js';
import type { Request } from '../requests/request.js';
import { effectiveUsersOf } from '../requests/running/current-op.js';
import { lsidOf } from '../requests/sessions.js';

/** Lists every user's operations, or only those of the user who asks. */
export async function listOperations(
  { gateway: { running }, connection, operation }: Request,
  { ofAllUsers = false, isLocal = false, idleCursors = false },
): Promise<{ operations: Doc[]; unreachable: string[] }> {
  const { operations, unreachable } = isLocal
    ? { operations: running.listOwn({ idleCursors }), unreachable: [] }
    : await operation.wait(running.list({ idleCursors }));
  const own = effectiveUsersOf(connection.login?.id);
  const isShown = (each: Doc) => ofAllUsers || identical(each.get('effectiveUsers') ?? [], own);
  return { operations: operations.filter(isShown), unreachable };
}

export async function currentOpReport(request: Request, fields: FieldReader): Promise<Fields[]> {
  const options = {
    ofAllUsers: fields.flag('allUsers'),
    isLocal: fields.flag('localOps'),
    idleCursors: fields.flag('idleCursors'),
  };
  // Idle connections and sessions are no operations here, so these have nothing to add.
  fields.accept('idleConnections', 'idleSessions', 'truncateOps');
  fields.refuse('backtrace', 'targetAllNodes');
  fields.finish();
  const { operations } = await listOperations(request, options);
  return operations.map((operation) => Object.fromEntries(operation.fields));
}

/** A node keeps nothing for an idle session, so these are the ones with a command, a cursor or a transaction open. */
export function sessionsReport({ gateway, engine, connection }: Request, fields: FieldReader): Fields[] {
  const digest = fields.flag('allUsers') ? '' : (connection.login?.digest ?? '');
  fields.refuse('users');
  fields.finish();
  const sessions = new Set([
    ...gateway.running.own.map(({ session }) => session),
    ...gateway.cursors.sessions,
    ...engine.transactions.openSessions,
  ]);
  return [...sessions].flatMap((session) => (session?.endsWith(digest) ? [{ _id: lsidOf(session) }] : []));
}
