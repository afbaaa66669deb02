import type { Author, Origin } from '../../engine/base/origin.js';
import { homeOf, nameOf } from '../../engine/storage/access/account.js';
import { CLUSTER } from '../../engine/storage/access/actions.js';
import type { Client } from '../access/client.js';
import type { Guard } from '../access/guard.js';

const NOBODY = {};

/** How an origin names the user of a connection. */
export function userOf({ login }: Client): Pick<Author, 'user' | 'userDb'> {
  if (!login) return NOBODY;
  const home = homeOf(login.id);
  return { user: nameOf(login.id), userDb: home === 'admin' ? undefined : home };
}

/** The commands of the origins that no client is behind. */
const OWN_WORK = new Set(['ttl', 'capped']);

/**
 * Says which origins a client may see: its user's own, those of the cluster's own deletes, and with `teselaSeeOrigins`
 * everyone's. It is asked for each commit, so a change of roles takes effect in a stream that is open.
 */
export function originRightsOf(guard: Guard, client: Client): (origin: Origin) => boolean {
  const { user, userDb } = userOf(client);
  // The cursor may be read through other connections, and this one may log in as someone else.
  const opener = { host: client.host, isLoopback: client.isLoopback, login: client.login };
  return (origin) =>
    guard.grantsOf(opener)?.allows('teselaSeeOrigins', CLUSTER) ||
    (user !== undefined && origin.get('user') === user && origin.get('userDb') === userDb) ||
    OWN_WORK.has(origin.get('command') as string);
}
