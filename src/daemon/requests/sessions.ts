import { Doc } from '../../engine/base/bson/document.js';
import { Binary, UUID_SUBTYPE } from '../../engine/base/bson/value.js';
import { CommandError } from '../../engine/base/errors.js';
import type { Connection } from '../wire/connection.js';

/** The user is part of a session's name, so the same `lsid` from another user is another session. */
export function sessionOf(lsid: Doc, connection: Connection): string {
  const id = lsid.get('id');
  if (!(id instanceof Binary && id.bytes.length === 16)) {
    throw new CommandError('TypeMismatch', "BSON field 'lsid.id' must be a UUID");
  }
  const { login, lastSession } = connection;
  if (lastSession && lastSession.login === login && lastSession.id.every((byte, at) => byte === id.bytes[at])) {
    return lastSession.name;
  }
  const name = id.bytes.toString('hex') + (login?.digest ?? '');
  connection.lastSession = { id: [...id.bytes], login, name };
  return name;
}

/** The part of a session's name that its client chose. */
export const lsidOf = (session: string): Doc =>
  Doc.from({ id: new Binary(UUID_SUBTYPE, Buffer.from(session.slice(0, 32), 'hex')) });
