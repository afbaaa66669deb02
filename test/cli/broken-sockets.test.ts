import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { isUnavailable } from '../../src/cli/failure.js';

// The driver passes these errors on as they are, if they come while it waits to write.

async function connectedPair() {
  const server = createServer().listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const socket = connect(server.address().port, '127.0.0.1').resume();
  const [[peer]] = await Promise.all([once(server, 'connection'), once(socket, 'connect')]);
  return { socket, peer };
}

test('a write to a node that has just closed its end counts as an outage', async () => {
  const { socket, peer } = await connectedPair();
  peer.end();
  // Node.js ends this side a tick later by itself, and the write must come before that has closed the socket.
  socket.once('end', () => socket.end().write('late'));
  const [error] = await once(socket, 'error');
  expect(error.code).toBe('EPIPE');
  expect(isUnavailable(error)).toBe(true);
});

test('a connection that a node resets counts as an outage', async () => {
  const { socket, peer } = await connectedPair();
  peer.resetAndDestroy();
  const [error] = await once(socket, 'error');
  expect(error.code).toBe('ECONNRESET');
  expect(isUnavailable(error)).toBe(true);
});
