import { randomBytes } from 'node:crypto';
import { expect, onTestFinished, test } from 'vitest';
import { chooseAddresses } from '../../src/daemon/cluster/addresses.js';
import { Caller } from '../../src/daemon/peers/calls.js';
import { MESSAGE_BYTES_MAX } from '../../src/daemon/peers/channel.js';
import { dial, PROTOCOLS } from '../../src/daemon/peers/dial.js';
import { PeerNetwork } from '../../src/daemon/peers/network.js';
import { testIdentity } from '../support/backbone.js';

async function listening(identity) {
  const { peerPort } = await chooseAddresses({}, 0);
  const network = new PeerNetwork(identity);
  await network.listen('127.0.0.1', peerPort);
  onTestFinished(() => network.close());
  return Object.assign(network, { address: `127.0.0.1:${peerPort}` });
}

const keysOf = (...identities) => identities.flatMap(({ published }) => published.certificates);

async function pair() {
  const [identity, other] = [await testIdentity(), await testIdentity()];
  for (const each of [identity, other]) each.trust(keysOf(identity, other));
  return { identity, other, server: await listening(identity), client: await listening(other) };
}

const HELLO = Buffer.from('hello');

test('calls of every size share a link, and a slow one holds up no other', async () => {
  const { server, client } = await pair();
  server.serve((request) => (request.equals(HELLO) ? new Promise(() => {}) : Promise.resolve(request)));
  const slow = client.call(server.address, HELLO).catch((error) => error.message);

  const requests = [0, 1, 9, 16_375, 16_384, 70_000, MESSAGE_BYTES_MAX, 3].map((size) => randomBytes(size));
  const replies = await Promise.all(requests.map((request) => client.call(server.address, request)));

  expect(replies.map((reply, index) => reply.equals(requests[index]))).not.toContain(false);
  client.disconnect(server.address);
  expect(await slow).toMatch(/cannot reach/);
  expect(await client.call(server.address, Buffer.from('again'))).toEqual(Buffer.from('again'));
});

test('a call fails with its reason', async () => {
  const { server, client } = await pair();
  await expect(client.call(server.address, HELLO)).rejects.toThrow('not serving');
  server.serve(() => Promise.reject(new Error('no such range')));
  await expect(client.call(server.address, HELLO)).rejects.toThrow('no such range');
  server.serve(async () => Buffer.alloc(MESSAGE_BYTES_MAX + 1));
  await expect(client.call(server.address, HELLO)).rejects.toThrow(/at most/);
  await expect(client.call(server.address, Buffer.alloc(MESSAGE_BYTES_MAX + 1))).rejects.toThrow(/at most/);
  server.close();
  await expect(client.call(server.address, HELLO)).rejects.toThrow(/cannot reach/);
});

test("only nodes that trust each other's keys hear each other", async () => {
  const { identity, server, client } = await pair();
  const foreigner = await testIdentity();
  const foreign = await listening(foreigner);
  const heard = [];
  for (const network of [server, foreign]) network.serve(async (request) => heard.push(request) && request);
  const callWith = (protocol, tls) => new Caller(dial(server.address, protocol, tls), server.address).call(HELLO);
  const ca = identity.trusted;

  await expect(callWith(PROTOCOLS.engine, { ca })).rejects.toThrow(/cannot reach/);
  await expect(callWith(PROTOCOLS.engine, { ...foreigner.tls, ca })).rejects.toThrow(/cannot reach/);
  await expect(callWith(PROTOCOLS.stranger, { ca })).rejects.toThrow('not serving');
  await expect(client.call(foreign.address, HELLO)).rejects.toThrow(/certificate/);
  expect(heard).toEqual([]);
});

test('withdrawing trust in a key ends the connections that it has open, and a change of key ends no call', async () => {
  const { identity, other, server, client } = await pair();
  const held = [];
  server.serve((request) =>
    request.equals(HELLO) ? new Promise((resolve) => held.push(resolve)) : Promise.resolve(request),
  );
  const [answered, cut] = [client.call(server.address, HELLO), client.call(server.address, HELLO).catch(String)];
  await expect.poll(() => held.length).toBe(2);

  await other.createNextKey(2);
  identity.trust(keysOf(other));
  await other.switchToNextKey();
  held[0](HELLO);
  expect(await answered).toEqual(HELLO);

  identity.trust(keysOf(other));
  expect(await cut).toMatch(/cannot reach/);
  expect(await client.call(server.address, Buffer.from('new key'))).toEqual(Buffer.from('new key'));
  identity.trust([]);
  await expect(client.call(server.address, Buffer.from('no key'))).rejects.toThrow(/cannot reach/);
});
