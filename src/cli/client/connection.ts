import type { MongoClient, MongoClientOptions } from 'mongodb';
import { Failure, isUnavailable } from '../failure.js';
import { within } from './deadline.js';
import { checkUri } from './uri.js';

export const DEFAULT_URI = 'mongodb://127.0.0.1:27017';

/** The driver's own 30 s suits a program, not a person at a prompt. */
const SELECTION_TIMEOUT_MS = 3000;

/** A frozen node never lets a client close, so nobody waits longer for that. */
export const GOODBYE_MS_MAX = 500;

/** A URI that is safe to print: no password, and no options, since some of them are secrets. */
export const maskUri = (uri: string): string =>
  uri.replace(/^((?:[\w+]+:\/\/)?[^:@/]*):(?!\/\/).*@/s, '$1:****@').replace(/\/?\?.*/s, '');

/** A client that has not connected yet. The driver is loaded here, so that only commands that need it wait for it. */
export async function createClient(uri: string, options: MongoClientOptions = {}): Promise<MongoClient> {
  checkUri(uri);
  const { MongoClient } = await import('mongodb');
  const { FailFastConnection } = await import('./fail-fast-connection.js');
  const internals = { connectionType: FailFastConnection };
  const patience = /[?&]serverSelectionTimeoutMS=/i.test(uri) ? {} : { serverSelectionTimeoutMS: SELECTION_TIMEOUT_MS };
  try {
    return new MongoClient(uri, { ...internals, ...patience, ...options });
  } catch (error) {
    const cause = (error as Error).message.replaceAll(uri, maskUri(uri));
    throw new Failure('usage', `Cannot use the URI "${maskUri(uri)}": ${cause}`, `Write one such as ${DEFAULT_URI}.`);
  }
}

export const unreachable = (uri: string, cause: Error): Failure =>
  new Failure('unreachable', `Cannot reach a node at ${maskUri(uri)}: ${cause.message}`, adviceOn(cause));

function adviceOn({ message }: Error): string {
  if (/certificate/i.test(message))
    return "Name the authority that signed the node's certificate with --tls-ca, and the node by a name that is in it.";
  if (/before secure TLS|wrong version number/.test(message)) return 'The node may not have TLS.';
  if (/connection .* closed|ECONNRESET/.test(message)) return 'If the node has TLS, add --tls or --tls-ca.';
  return 'Start one with `tesela start`, or name a running one with --uri or TESELA_URI.';
}

export async function connect(uri: string, options?: MongoClientOptions): Promise<MongoClient> {
  const client = await createClient(uri, options);
  try {
    return await client.connect();
  } catch (error) {
    throw isUnavailable(error) ? unreachable(uri, error as Error) : error;
  }
}

export const hangUp = (client: MongoClient): Promise<void> => within(GOODBYE_MS_MAX, client.close()).catch(() => {});
