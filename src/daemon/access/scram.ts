import { createHash, createHmac, pbkdf2, randomBytes, timingSafeEqual } from 'node:crypto';
import { promisify } from 'node:util';
import { saslprep } from '@mongodb-js/saslprep';
import { CommandError } from '../../engine/base/errors.js';
import { PASSWORD_BYTES_MAX } from '../../engine/base/limits.js';
import type { Verifier } from '../../engine/storage/access/account.js';

// The server's side of SCRAM-SHA-256: RFC 5802 and RFC 7677.

export const MECHANISM = 'SCRAM-SHA-256';

/** MongoDB's own. Every client pays for the iterations when it first logs in. */
const ITERATIONS = 15_000;
const SALT_BYTES = 28;
const KEY_BYTES = 32;
const NONCE_BYTES = 24;

/** No channel binding, no acting for another user, a name and a nonce. Extensions may follow. */
const GREETING = /^([ny],,)(n=((?:[^,=\0]|=2C|=3D)+),r=([!-+\--~]+)(?:,.*)?)$/s;
const ANSWER = /^(c=([^,]+),r=([^,]+)(?:,.*)?),p=([A-Za-z0-9+/]{43}=)$/s;

const hmac = (key: Buffer | string, text: string) => createHmac('sha256', key).update(text).digest();
const sha256 = (bytes: Buffer) => createHash('sha256').update(bytes).digest();
const malformed = (which: string) => new CommandError('BadValue', `The ${which} SCRAM message is malformed`);

export async function createVerifier(password: string): Promise<Verifier> {
  const salt = randomBytes(SALT_BYTES);
  const secret = await promisify(pbkdf2)(prepare(password), salt, ITERATIONS, KEY_BYTES, 'sha256');
  return {
    salt: salt.toString('base64'),
    iterations: ITERATIONS,
    storedKey: sha256(hmac(secret, 'Client Key')).toString('base64'),
    serverKey: hmac(secret, 'Server Key').toString('base64'),
  };
}

function prepare(password: string): string {
  if (password === '' || Buffer.byteLength(password) > PASSWORD_BYTES_MAX) {
    throw new CommandError('BadValue', `A password must have from 1 to ${PASSWORD_BYTES_MAX} bytes`);
  }
  try {
    const prepared = saslprep(password);
    if (prepared) return prepared;
  } catch {}
  throw new CommandError(
    50692,
    'SASLprep (RFC 4013) refuses the password: it has a control character or one that Unicode 3.2 lacks, such as an emoji, or it mixes directions of writing',
  );
}

/** Stands in for a user who does not exist, so that a login reveals no names. No password fits it. */
export const decoyVerifier = (secret: string, name: string): Verifier => ({
  salt: hmac(secret, name).toString('base64', 0, SALT_BYTES),
  iterations: ITERATIONS,
  storedKey: randomBytes(KEY_BYTES).toString('base64'),
  serverKey: '',
});

/** A client's first message. */
export interface Greeting {
  readonly name: string;
  readonly header: string;
  readonly body: string;
  readonly nonce: string;
}

export function parseGreeting(message: string): Greeting {
  const [, header, body, name, nonce] = GREETING.exec(message) ?? [];
  if (!header || !body || !name || !nonce) throw malformed('first');
  return { name: name.replace(/=2C|=3D/g, (code) => (code === '=2C' ? ',' : '=')), header, body, nonce };
}

/** One challenge, and the check of its answer. */
export class Challenge {
  readonly message: string;
  readonly #nonce: string;

  constructor(
    private readonly greeting: Greeting,
    private readonly verifier: Verifier,
  ) {
    this.#nonce = greeting.nonce + randomBytes(NONCE_BYTES).toString('base64');
    this.message = `r=${this.#nonce},s=${verifier.salt},i=${verifier.iterations}`;
  }

  /** If the answer proves the password, the message by which the server proves itself in turn. */
  verify(message: string): string | undefined {
    const [, answer, header, nonce, proof] = ANSWER.exec(message) ?? [];
    if (!proof) throw malformed('second');
    const transcript = `${this.greeting.body},${this.message},${answer}`;
    const storedKey = Buffer.from(this.verifier.storedKey, 'base64');
    const signature = hmac(storedKey, transcript);
    const clientKey = Buffer.from(Buffer.from(proof, 'base64').map((byte, at) => byte ^ signature.readUInt8(at)));
    const isProven = timingSafeEqual(sha256(clientKey), storedKey);
    if (!isProven || nonce !== this.#nonce || header !== btoa(this.greeting.header)) return undefined;
    return `v=${hmac(Buffer.from(this.verifier.serverKey, 'base64'), transcript).toString('base64')}`;
  }
}
