import { randomBytes } from 'node:crypto';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { accountId, type User } from '../../engine/storage/access/account.js';
import { ROOT_ROLE } from '../../engine/storage/access/built-in-roles.js';
import { OWNER_URI_FILE } from './exposure.js';
import { createVerifier } from './scram.js';

/** No other user can be made in this database. */
const DATABASE = 'local';
const NAME = 'owner';

/**
 * The login for an operator who has lost every password. Whoever can read the data directory has all the data
 * already, so a file there holds a URI that logs in as root. It works only through loopback, and until the node stops.
 */
export class Owner {
  readonly #password = randomBytes(32).toString('base64url');
  #path: string | undefined;

  async createUser(): Promise<User> {
    const [uuid, verifier] = [randomBytes(16).toString('hex'), await createVerifier(this.#password)];
    return { id: accountId(DATABASE, NAME), uuid, roles: [ROOT_ROLE], verifier, customData: undefined };
  }

  leaveUri(dataDir: string, loopbackAddress: string, usesTls: boolean): void {
    // The certificate need not name loopback, and SCRAM has the node prove itself.
    const options = `authSource=${DATABASE}&directConnection=true${usesTls ? '&tls=true&tlsInsecure=true' : ''}`;
    this.#path = join(dataDir, OWNER_URI_FILE);
    // A file that a crash left behind may have been made readable since, so it is replaced and not overwritten.
    this.removeUri();
    const uri = `mongodb://${NAME}:${this.#password}@${loopbackAddress}/?${options}`;
    writeFileSync(this.#path, `${uri}\n`, { mode: 0o600, flag: 'wx' });
  }

  removeUri(): void {
    if (this.#path) rmSync(this.#path, { force: true });
  }
}
