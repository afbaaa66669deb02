import { createHash, createHmac, pbkdf2Sync, randomBytes } from 'node:crypto';
import type { Document } from 'bson';

export interface Credentials {
  username: string;
  password: string;
  /** The database that holds the user. */
  source: string;
}

const hmac = (key: Buffer, text: string) => createHmac('sha256', key).update(text).digest();

/** SCRAM-SHA-256 (RFC 7677) for bare connections, since the driver does not lend its own. */
export async function authenticate(
  command: (body: Document) => Promise<Document>,
  { username, password, source }: Credentials,
): Promise<void> {
  const name = username.replaceAll('=', '=3D').replaceAll(',', '=2C');
  const greeting = `n=${name},r=${randomBytes(24).toString('base64')}`;
  const { conversationId, payload } = await command({
    saslStart: 1,
    mechanism: 'SCRAM-SHA-256',
    payload: Buffer.from(`n,,${greeting}`),
    options: { skipEmptyExchange: true },
    $db: source,
  });

  const challenge: string = payload.toString('utf8');
  const [nonce, salt = '', iterations] = challenge.split(',').map((attribute) => attribute.slice(2));
  const secret = pbkdf2Sync(password.normalize('NFKC'), Buffer.from(salt, 'base64'), Number(iterations), 32, 'sha256');
  const answer = `c=biws,r=${nonce}`;
  const transcript = `${greeting},${challenge},${answer}`;
  const clientKey = hmac(secret, 'Client Key');
  const signature = hmac(createHash('sha256').update(clientKey).digest(), transcript);
  const proof = Buffer.from(clientKey.map((byte, index) => byte ^ signature.readUInt8(index))).toString('base64');

  const end = await command({
    saslContinue: 1,
    conversationId,
    payload: Buffer.from(`${answer},p=${proof}`),
    $db: source,
  });
  if (end.payload.toString('utf8') !== `v=${hmac(hmac(secret, 'Server Key'), transcript).toString('base64')}`) {
    throw new Error('the server did not prove that it knows the password');
  }
}
