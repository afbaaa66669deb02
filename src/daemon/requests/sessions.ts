import { Doc } from '../../engine/base/bson/document.js';
import { Binary, isArray, UUID_SUBTYPE, type Value } from '../../engine/base/bson/value.js';
import { CommandError } from '../../engine/base/errors.js';
import type { Connection } from '../wire/connection.js';
import { Repeated } from './repeated.js';

/** Drivers send at most 10,000 at a time. */
const LISTED_SESSIONS_MAX = 50_000;

function idOf(lsid: Doc): string {
  const id = lsid.get('id');
  if (id instanceof Binary && id.bytes.length === 16) return id.bytes.toString('hex');
  throw new CommandError('TypeMismatch', "BSON field 'lsid.id' must be a UUID");
}

/** The user is part of a session's name, so the same `lsid` from another user is another session. */
export function sessionOf(lsid: Doc, connection: Connection): string {
  const { login } = connection;
  if (!connection.sessions || connection.sessions.login !== login) {
    connection.sessions = { login, names: new Repeated((each) => idOf(each) + (login?.digest ?? '')) };
  }
  return connection.sessions.names.read(lsid);
}

/** The part of a session's name that its client chose. */
export const lsidOf = (session: string): Doc =>
  Doc.from({ id: new Binary(UUID_SUBTYPE, Buffer.from(session.slice(0, 32), 'hex')) });

/** The sessions that a command's first field lists. */
export function sessionsIn(request: { name: string; argument: Value | undefined; connection: Connection }): string[] {
  const { name, argument, connection } = request;
  if (!isArray(argument) || !argument.every((lsid) => lsid instanceof Doc)) {
    throw new CommandError('TypeMismatch', `${name} takes a list of session ids`);
  }
  if (argument.length > LISTED_SESSIONS_MAX) {
    throw new CommandError('InvalidLength', `${name} takes at most ${LISTED_SESSIONS_MAX} session ids`);
  }
  return argument.map((lsid) => sessionOf(lsid, connection));
}
