import { randomBytes } from 'node:crypto';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { accountId, type User } from '../../engine/access/account.js';
import { ROOT_ROLE } from '../../engine/access/built-in-roles.js';
import { OWNER_URI_FILE } from './exposure.js';
import { createVerifier } from './scram.js';

/** No other user can be made in this database. */
const DATABASE = 'local';
const NAME = 'owner';

/**
 * The way back in. Whoever can read the data directory has all the data already, so a file there holds a URI that
 * logs in as root. It works through loopback only, and only until the node stops.
 */
export async function admitOwner(dataDir: string, loopbackAddress: string, usesTls: boolean): Promise<User> {
  const password = randomBytes(32).toString('base64url');
  const verifier = await createVerifier(password);
  // The certificate need not name loopback, and SCRAM has the node prove itself.
  const tls = usesTls ? '&tls=true&tlsInsecure=true' : '';
  const uri = `mongodb://${NAME}:${password}@${loopbackAddress}/?authSource=${DATABASE}&directConnection=true${tls}`;
  dismissOwner(dataDir);
  writeFileSync(join(dataDir, OWNER_URI_FILE), `${uri}\n`, { mode: 0o600, flag: 'wx' });
  const uuid = randomBytes(16).toString('hex');
  return { id: accountId(DATABASE, NAME), uuid, roles: [ROOT_ROLE], verifier, customData: undefined };
}

export const dismissOwner = (dataDir: string): void => rmSync(join(dataDir, OWNER_URI_FILE), { force: true });
