import { Doc, type Fields } from '../../../engine/base/bson/document.js';
import { FieldReader } from '../../../engine/base/bson/fields.js';
import { Binary } from '../../../engine/base/bson/value.js';
import { CommandError } from '../../../engine/base/errors.js';
import { checkDatabaseName } from '../../../engine/base/namespace.js';
import type { LoginStep } from '../../access/logins.js';
import { HANDSHAKE } from '../../access/privileges.js';
import { MECHANISM } from '../../access/scram.js';
import type { Request, WireCommand } from '../../requests/request.js';

/** A connection has one conversation at a time. */
const CONVERSATION_ID = 1;

export const saslStart: WireCommand = {
  privileges: HANDSHAKE,
  holdsSecrets: true,
  run: (request) => start(request, request.fields, request.database),
};

export const saslContinue: WireCommand = {
  privileges: HANDSHAKE,
  holdsSecrets: true,
  run({ fields, gateway, connection }) {
    const payload = readPayload(fields);
    fields.accept('conversationId');
    fields.finish();
    return describe(gateway.logins.continue(connection, payload));
  },
};

export const logout: WireCommand = {
  privileges: HANDSHAKE,
  run({ fields, connection }) {
    fields.finish();
    connection.login = undefined;
    return {};
  },
};

/** What a `hello` that begins a login adds to its reply. If that fails, the driver starts over and learns why. */
export async function loginHandshake(request: Request): Promise<Fields> {
  const saslSupportedMechs = request.fields.string('saslSupportedMechs') === undefined ? undefined : [MECHANISM];
  const speculation = request.fields.document('speculativeAuthenticate');
  if (!speculation) return { saslSupportedMechs };
  try {
    const fields = new FieldReader(speculation, 'speculativeAuthenticate');
    const database = fields.string('db') ?? fields.missing('db');
    checkDatabaseName(database);
    fields.accept('saslStart');
    return { saslSupportedMechs, speculativeAuthenticate: Doc.from(await start(request, fields, database)) };
  } catch (error) {
    if (error instanceof CommandError) return { saslSupportedMechs };
    throw error;
  }
}

async function start({ gateway, connection }: Request, fields: FieldReader, database: string): Promise<Fields> {
  const mechanism = fields.string('mechanism') ?? fields.missing('mechanism');
  const payload = readPayload(fields);
  const skipsEmptyExchange = fields.document('options')?.get('skipEmptyExchange') === true;
  fields.accept('autoAuthorize');
  fields.finish();
  return describe(await gateway.logins.start(connection, database, mechanism, payload, skipsEmptyExchange));
}

function readPayload(fields: FieldReader): string {
  const payload = fields.value('payload') ?? fields.missing('payload');
  if (payload instanceof Binary) return payload.bytes.toString();
  if (typeof payload === 'string') return Buffer.from(payload, 'base64').toString();
  throw new CommandError('TypeMismatch', 'A SASL payload must be binary, or a string in base64');
}

const describe = ({ payload, done }: LoginStep): Fields => ({
  conversationId: CONVERSATION_ID,
  done,
  payload: new Binary(0, Buffer.from(payload)),
});
