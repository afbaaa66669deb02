import { isIP } from 'node:net';
import { MongoClient, type ServerDescription } from 'mongodb';
import { eventually } from '../harness/waiting.js';
import type { MongoEndpoint } from '../protocols/mongo-connection.js';

const BARE_MECHANISMS = ['DEFAULT', 'SCRAM-SHA-256'];

/** Lets the driver read the URI and find the servers that take writes: a primary, or every router. */
export async function discoverEndpoints(uri: string): Promise<MongoEndpoint[]> {
  const client = new MongoClient(uri, { serverSelectionTimeoutMS: 10_000 });
  const mechanism = client.options.credentials?.mechanism;
  if (mechanism && !BARE_MECHANISMS.includes(mechanism)) {
    throw new Error(`the benchmark authenticates with SCRAM-SHA-256, not ${mechanism}`);
  }
  let servers: ServerDescription[] = [];
  client.on('topologyDescriptionChanged', ({ newDescription }) => {
    servers = [...newDescription.servers.values()];
  });
  try {
    await client.connect();
    await eventually(async () => {
      const silent = servers.find(({ type, error }) => type === 'Unknown' && !error);
      if (silent) throw new Error(`${silent.address} does not answer`);
    });
    const writable = servers.filter(({ isWritable }) => isWritable);
    if (writable.length === 0) throw new Error('no server at that URI takes writes');
    return writable.map((server) => endpointOf(client, server));
  } finally {
    await client.close();
  }
}

function endpointOf({ options }: MongoClient, { hostAddress, address }: ServerDescription): MongoEndpoint {
  const { host, port } = hostAddress;
  if (host === undefined || port === undefined) throw new Error(`the benchmark needs a TCP address, not ${address}`);
  const { ca, cert, key, passphrase, rejectUnauthorized, credentials } = options;
  const tls = { ca, cert, key, passphrase, rejectUnauthorized, servername: isIP(host) ? undefined : host };
  return { host, port, credentials, tls: options.tls ? tls : undefined };
}
