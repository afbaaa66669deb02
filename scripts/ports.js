// Ports for a node of a cluster that the tests start. Left to itself a node picks any that are free at the time, and
// with many clusters on one machine, another may pick the same while this one is down.
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';

/** Above the ports that nodes and the benchmark pick, and below those that systems lend to outgoing connections. */
const FIRST_PORT = 29_200;
const BLOCK_COUNT = 800;
const FLAGS = ['--peer-port', '--etcd-port', '--etcd-peer-port'];

async function listenOn(port) {
  const server = createServer().listen(port, '127.0.0.1').unref();
  return once(server, 'listening').then(
    () => server,
    (error) => (error.code === 'EADDRINUSE' ? undefined : Promise.reject(error)),
  );
}

/** The flags that give a node a block of ports. This process keeps the block by listening on its first, until it ends. */
export async function reservePorts() {
  for (;;) {
    const first = FIRST_PORT + randomInt(BLOCK_COUNT) * (FLAGS.length + 1);
    if (await listenOn(first)) return FLAGS.map((flag, at) => `${flag}=${first + 1 + at}`);
  }
}
