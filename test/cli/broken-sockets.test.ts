import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { MongoNetworkError, MongoNetworkTimeoutError } from 'mongodb';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { createClient } from '../../src/cli/client/connection.js';
import { TestNode } from '../support/node.js';

/** More than the buffers of the sockets between the client and the node can hold. */
const LONG_DOCUMENT = { text: 'x'.repeat(15_000_000) };

let node: TestNode;

beforeAll(async () => {
  node = await TestNode.start();
});
afterAll(() => node?.dispose());

/** A client of the commands' kind, with both ends of the one connection that it keeps to a relay before the node. */
async function relayedClient(options = {}) {
  const accepted = [];
  const relay = createServer((far) => {
    accepted.push(far);
    pipeline(far, connect(node.port, '127.0.0.1'), far, () => {});
  }).listen(0, '127.0.0.1');
  await once(relay, 'listening');
  const dialled = [];
  const keep = ({ socket }) => dialled.push(socket);
  subscribe('net.client.socket', keep);

  const uri = `mongodb://127.0.0.1:${relay.address().port}/?directConnection=true`;
  const client = await createClient(uri, { maxPoolSize: 1, ...options });
  onTestFinished(async () => {
    unsubscribe('net.client.socket', keep);
    for (const socket of accepted) socket.destroy();
    await client.close();
    relay.close();
  });
  const database = client.db('shop');
  await database.command({ ping: 1 });

  // The driver's monitor has connected first.
  const far = accepted[1];
  return { database, far, near: dialled.find(({ localPort }) => localPort === far.remotePort) };
}

// After a peer's FIN, Node.js ends the socket, then destroys it, and only then tells the driver that it has closed.
test.each([
  ['ended', 'end'],
  ['destroyed', 'finish'],
])('a command fails as an outage if its socket has just been %s, and the next one works', async (_, event) => {
  const { database, near, far } = await relayedClient();
  far.end();
  await once(near, event);
  await expect(database.command({ ping: 1 })).rejects.toBeInstanceOf(MongoNetworkError);
  expect(await database.command({ ping: 1 })).toMatchObject({ ok: 1 });
});

test('a long write fails as an outage if the node resets the connection halfway', async () => {
  const { database, far } = await relayedClient();
  far.once('data', () => far.resetAndDestroy());
  const insert = database.command({ insert: 'notes', documents: [LONG_DOCUMENT] });
  await expect(insert).rejects.toBeInstanceOf(MongoNetworkError);
});

test('a long write times out if the node stops reading it', async () => {
  const { database, far } = await relayedClient({ socketTimeoutMS: 1000 });
  far.unpipe().pause();
  const insert = database.command({ insert: 'notes', documents: [LONG_DOCUMENT] });
  await expect(insert).rejects.toBeInstanceOf(MongoNetworkTimeoutError);
});
