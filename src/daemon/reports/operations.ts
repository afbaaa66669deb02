import type { Fields } from '../../engine/bson/document.js';
import type { FieldReader } from '../../engine/bson/fields.js';
import { lsidOf, type Request } from '../requests/request.js';

/** It takes the privilege to see every user's operations, and always lists them. */
export async function currentOpReport({ gateway }: Request, fields: FieldReader): Promise<Fields[]> {
  const isLocal = fields.flag('localOps');
  // Only running commands are operations here, so these have nothing to add.
  fields.accept('allUsers', 'idleConnections', 'idleSessions', 'truncateOps');
  fields.refuse('idleCursors', 'backtrace', 'targetAllNodes');
  fields.finish();
  const operations = isLocal ? gateway.operations.listOwn() : await gateway.operations.list();
  return operations.map((operation) => Object.fromEntries(operation.fields));
}

/** A node keeps nothing for an idle session, so these are the ones with a command, a cursor or a transaction open. */
export function sessionsReport({ gateway, engine }: Request, fields: FieldReader): Fields[] {
  fields.accept('allUsers');
  fields.refuse('users');
  fields.finish();
  const sessions = new Set([
    ...gateway.operations.sessions,
    ...gateway.cursors.sessions,
    ...engine.transactions.openSessions,
  ]);
  return [...sessions].flatMap((session) => (session ? [{ _id: lsidOf(session) }] : []));
}
