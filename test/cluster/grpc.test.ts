import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { createSecureServer, createServer } from 'node:http2';
import { createServer as createTcpServer } from 'node:net';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Connection } from '../../src/daemon/etcd/connection.js';
import { GrpcStatus } from '../../src/daemon/etcd/grpc.js';
import { FrameSplitter } from '../../src/daemon/system/frame-splitter.js';
import { Identity } from '../../src/daemon/tls/identity.js';
import { scratchDirectory } from '../support/node.js';

// The other tests of clusters call a real etcd. These servers do what it does only when something is wrong.

async function connectionTo(server, tls = undefined) {
  const sockets = new Set();
  server.on('connection', (socket) => sockets.add(socket.once('close', () => sockets.delete(socket))));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const connection = new Connection(`${tls ? 'https' : 'http'}://127.0.0.1:${server.address().port}`, () => tls);
  onTestFinished(() => {
    connection.hangUp();
    server.close();
  });
  return { connection, sockets };
}

const serving = (answer) =>
  connectionTo(createServer().on('stream', (stream) => answer(stream.on('error', () => {}).resume())));

function reply(stream, bytes) {
  stream.respond({ ':status': 200 }, { waitForTrailers: true });
  stream.on('wantTrailers', () => stream.sendTrailers({ 'grpc-status': '0' })).end(Buffer.from(bytes));
}

/** A `RangeReply` whose count is 7. */
const SEVEN = [0, 0, 0, 0, 2, 0x20, 7];
const range = (connection, deadlineMs = 30_000) => connection.call('Range', { key: 'k' }, deadlineMs);

test("an error has etcd's code and text", async () => {
  const headers = { 'grpc-status': '11', 'grpc-message': '100%25 has been compacted' };
  const { connection } = await serving((stream) => stream.respond(headers, { endStream: true }));
  await expect(range(connection)).rejects.toMatchObject({ code: 11, message: '100% has been compacted' });
});

test.each([
  ['is no gRPC server', (stream) => stream.respond({ ':status': 404 }, { endStream: true }), 'HTTP status 404'],
  ['sends half of a reply', (stream) => reply(stream, SEVEN.slice(0, -1)), 'without a reply'],
  ['sends a malformed reply', (stream) => reply(stream, [0, 0, 0, 0, 2, 0x12, 9]), 'malformed'],
  ['resets the call', (stream) => stream.close(2), 'NGHTTP2_INTERNAL_ERROR'],
  ['dies before its verdict', (stream) => stream.session.destroy(), 'closed'],
])('a member that %s counts as unavailable', async (_, answer, text) => {
  const { connection } = await serving(answer);
  const failure = { code: GrpcStatus.unavailable, message: expect.stringContaining(text) };
  await expect(range(connection)).rejects.toMatchObject(failure);
});

test('a frozen member fails a call at its deadline, and hanging up then frees the socket', async () => {
  const { connection, sockets } = await connectionTo(
    createTcpServer((socket) => socket.on('error', () => {}).resume()),
  );
  const large = { compare: [], success: [{ put: { key: 'k', value: Buffer.alloc(1 << 20) } }] };
  const failure = connection.call('Txn', large, 200).catch((error) => error);
  await vi.waitUntil(() => sockets.size === 1, 30_000);
  expect(await failure).toMatchObject({ code: GrpcStatus.deadlineExceeded });
  connection.hangUp();
  await vi.waitUntil(() => sockets.size === 0, 30_000);
});

test('a call outlasts hanging up, and the next one dials again', async () => {
  const { connection, sockets } = await serving((stream) => reply(stream, SEVEN));
  const first = range(connection);
  connection.hangUp();
  expect([(await first).count, (await range(connection)).count]).toEqual(['7', '7']);
  await vi.waitUntil(() => sockets.size === 1, 30_000);
});

test("a member's certificate must be from the authority, and for the name or address that was dialled", async () => {
  const directory = scratchDirectory();
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const [here, elsewhere] = [
    await Identity.open(`${directory}/here`, '127.0.0.1'),
    await Identity.open(`${directory}/elsewhere`, '192.0.2.1'),
  ];
  const count = async ({ tls: { cert, key } }, tls) => {
    const server = createSecureServer({ cert, key }).on('stream', (stream) => reply(stream.resume(), SEVEN));
    return (await range((await connectionTo(server, tls)).connection)).count;
  };
  expect(await count(here, { ca: here.trusted })).toBe('7');
  expect(await count(elsewhere, elsewhere.tls)).toBe('7');
  await expect(count(here, { ca: elsewhere.trusted })).rejects.toThrow(/certificate/);
  await expect(count(elsewhere, { ca: elsewhere.trusted })).rejects.toThrow(/does not match/);
  await expect(count(here, { ca: here.trusted, servername: 'other.invalid' })).rejects.toThrow(/does not match/);
});

test('frames come out whole, however their bytes are cut', () => {
  const bodies = fc.array(fc.uint8Array({ maxLength: 20 }));
  fc.assert(
    fc.property(bodies, fc.integer({ min: 1, max: 50 }), (bodies, step) => {
      const frames = bodies.map((body) => Buffer.of(0, body.length, ...body));
      const splitter = new FrameSplitter(2, (bytes, at) => bytes[at + 1]);
      const [bytes, found] = [Buffer.concat(frames), []];
      for (let at = 0; at < bytes.length; at += step) found.push(...splitter.add(bytes.subarray(at, at + step)));
      expect(found).toEqual(frames);
    }),
    { seed: 1 },
  );
});
