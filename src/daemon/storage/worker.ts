import { workerData } from 'node:worker_threads';
import { CheckpointWriter } from '../../engine/storage/checkpoint/checkpoint-writer.js';
import type { Request } from '../../engine/storage/checkpoint/storage-thread.js';
import { collectGarbage } from '../system/garbage.js';
import { ENDED, type Link, PHASE, REPLY_COUNT, RUNNING, STARTING } from './link.js';

// The program of the storage thread.

/** Its heap is too small to call for collections, and the buffers that it has been sent lie outside that. */
const DEAD_BYTES_MAX = 32 * 1024 * 1024;

const { options, port, signals } = workerData as Link;
const writer = new CheckpointWriter(options);
let receivedBytes = 0;

function handle(request: Record<string, unknown>): void {
  for (const [name, value] of Object.entries(request)) {
    // A buffer arrives as a plain array of bytes.
    if (!(value instanceof Uint8Array)) continue;
    request[name] = Buffer.from(value.buffer, value.byteOffset, value.length);
    receivedBytes += value.length;
  }
  const reply = writer.handle(request as Request);
  if (!reply) return;
  port.postMessage(reply);
  wakeNode();
  if (reply.kind !== 'folded' || receivedBytes < DEAD_BYTES_MAX) return;
  receivedBytes = 0;
  collectGarbage();
}

function wakeNode(): void {
  Atomics.add(signals, REPLY_COUNT, 1);
  Atomics.notify(signals, REPLY_COUNT);
}

// If it dies of an error, a node that is blocked on it must not wait for ever.
process.on('exit', () => {
  Atomics.store(signals, PHASE, ENDED);
  wakeNode();
});

if (Atomics.compareExchange(signals, PHASE, STARTING, RUNNING) === STARTING) port.on('message', handle);
