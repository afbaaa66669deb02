import { once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { encodeCommand } from '../protocols/mongo-messages.js';
import type { Scope } from './scope.js';

const GAP_MS = 1;

/**
 * Pings a node while `work` runs, and gives the longest that an answer took. The pings come from a thread of their
 * own, because the driver holds this one for as long as it takes to encode a large command.
 */
export async function longestStallMs(scope: Scope, uri: string, work: () => Promise<unknown>): Promise<number> {
  const worker = new Worker(new URL(import.meta.url), { workerData: uri });
  scope.defer(() => worker.terminate());
  await once(worker, 'message');
  await work();
  worker.postMessage('stop');
  const [longestMs] = await once(worker, 'message');
  return longestMs;
}

async function ping(uri: string, parent: NonNullable<typeof parentPort>): Promise<void> {
  const { hostname: host, port } = new URL(uri);
  const socket = connect({ host, port: Number(port), noDelay: true });
  const request = encodeCommand({ ping: 1, $db: 'admin' });
  const exchange = () => socket.write(request) && once(socket, 'data');
  await once(socket, 'connect');
  await exchange();
  let isStopping = false;
  parent.once('message', () => {
    isStopping = true;
  });
  parent.postMessage('ready');
  let longestMs = 0;
  do {
    const sentMs = performance.now();
    await exchange();
    longestMs = Math.max(longestMs, performance.now() - sentMs);
    await sleep(GAP_MS);
  } while (!isStopping);
  parent.postMessage(longestMs);
  socket.destroy();
}

if (!isMainThread && parentPort) await ping(workerData, parentPort);
