import type { Verifier } from '../../engine/storage/access/account.js';
import { readPassword } from '../access/password.js';
import { Failure } from '../failure.js';
import { readTextFile } from '../input/text-file.js';

/** A shorter key could be guessed by whoever overhears a node ask to join. */
const KEY_LENGTH_MIN = 16;

/** White space is no part of the key, so that it is the same however its lines were wrapped or ended. */
export async function readClusterKey(path: string): Promise<string> {
  const key = (await readTextFile(path))?.replace(/\s/g, '');
  if (key !== undefined && key.length >= KEY_LENGTH_MIN) return key;
  // The path is never repeated, since it may be the key itself.
  const problem = key === undefined ? 'does not exist' : `holds fewer than ${KEY_LENGTH_MIN} characters`;
  throw new Failure(
    'usage',
    `The file given to --cluster-key-file ${problem}.`,
    'Make one with `openssl rand -base64 32`, and give every node the same.',
  );
}

/** Only its salted hash is kept. A password that no login could match is refused here, before anything has started. */
export async function readAdminVerifier(path: string): Promise<Verifier> {
  const password = await readPassword('--admin-password-file', path, 'Password of admin');
  return (await import('../../daemon/access/scram.js')).createVerifier(password);
}
